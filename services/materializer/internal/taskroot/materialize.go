package taskroot

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/recoup/recoup/internal/apierr"
	"github.com/recoup/recoup/internal/git"
	"github.com/recoup/recoup/internal/paths"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/worktree"
)

// Notef tells the user something.
type Notef func(format string, args ...any)

// Materialize makes a task's root hold all its sources, or leaves it as it was.
func (r *Roots) Materialize(ctx context.Context, g git.Git, req *materializerv1.MaterializeRequest, notef Notef) (*materializerv1.Workspace, error) {
	if len(req.GetSources()) == 0 {
		return nil, apierr.Invalid("a workspace needs at least one source")
	}
	rt, err := r.claim(req.GetTaskId(), req.GetTitle())
	if err != nil {
		return nil, err
	}
	// An earlier call may have died half-way.
	if err := rt.rollBack(ctx, g); err != nil {
		return nil, err
	}
	workspace := &materializerv1.Workspace{Root: rt.dir, Directory: rt.dir}
	for _, source := range req.GetSources() {
		w, err := rt.provide(ctx, g, source, notef)
		if err != nil {
			return nil, rt.fail(context.WithoutCancel(ctx), g, err, notef)
		}
		workspace.Sources = append(workspace.Sources, &materializerv1.Source{
			Id: source.GetId(), Repository: source.GetRepository(), Base: source.GetBase(),
			Checkout: &materializerv1.Checkout{Path: w.Path, Branch: w.Branch, BaseRef: w.Base.Ref, BaseCommit: w.Base.Commit},
		})
	}
	if sources := workspace.GetSources(); len(sources) == 1 {
		workspace.Directory = sources[0].GetCheckout().GetPath()
	}
	for i := range rt.Entries {
		rt.Entries[i].Staged = false
	}
	return workspace, rt.save()
}

// provide checks the worktree that a source has, or stages one.
func (rt *root) provide(ctx context.Context, g git.Git, source *materializerv1.Source, notef Notef) (worktree.Worktree, error) {
	if i := slices.IndexFunc(rt.Entries, func(e entry) bool { return e.SourceID == source.GetId() }); i >= 0 {
		return rt.Entries[i].Worktree, rt.Entries[i].Worktree.Check(ctx, g)
	}
	repo, err := worktree.OpenRepository(ctx, g, source.GetRepository())
	if err != nil {
		return worktree.Worktree{}, err
	}
	name, err := rt.freeName(repo.Top)
	if err != nil {
		return worktree.Worktree{}, err
	}
	w, err := repo.Plan(ctx, source.GetBase(), filepath.Join(rt.dir, name), filepath.Base(rt.dir))
	if err != nil {
		return w, err
	}
	if source.GetBase() == "" && repo.Dirty(ctx) {
		notef("%s has uncommitted changes. They stay there: the task starts from its last commit.", repo.Top)
	}
	if given, err := paths.Canonical(source.GetRepository()); err == nil && given != repo.Top && paths.Within(repo.Top, given) {
		notef("The agent and the gate work at the top of the repository, not in %s.", filepath.Base(given))
	}
	rt.Entries = append(rt.Entries, entry{SourceID: source.GetId(), Worktree: w, Staged: true})
	if err := rt.save(); err != nil {
		return w, err
	}
	if err := w.Create(ctx, g); err != nil {
		return w, err
	}
	notef("Made %s on the branch %s, from %s.", w.Path, w.Branch, w.Base)
	return w, nil
}

// fail undoes a call, and returns its cause.
func (rt *root) fail(ctx context.Context, g git.Git, cause error, notef Notef) error {
	err := rt.rollBack(ctx, g)
	if err == nil && len(rt.Entries) == 0 {
		if err = os.Remove(rt.marker()); err == nil || errors.Is(err, os.ErrNotExist) {
			err = os.Remove(rt.dir)
		}
	}
	if err != nil {
		notef("Could not clear away %s: %v", rt.dir, err)
	}
	return cause
}

func (rt *root) rollBack(ctx context.Context, g git.Git) error {
	for i, e := range slices.Backward(rt.Entries) {
		if !e.Staged {
			continue
		}
		if err := e.Worktree.Discard(ctx, g); err != nil {
			return err
		}
		rt.Entries = slices.Delete(rt.Entries, i, i+1)
		if err := rt.save(); err != nil {
			return err
		}
	}
	return nil
}
