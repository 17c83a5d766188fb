package taskroot

import (
	"context"
	"slices"

	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/repository"
	"github.com/recoup/recoup/services/materializer/internal/worktree"
)

// spareStage has one entry, which is taken over by a task's stage, or rolled back.
const spareStage = sources.SpareStage

// readySpare is kept in memory only, so no task takes a spare that a crash may have cut short.
type readySpare struct {
	worktree.Spare
	// preparation is what the set-up printed, and any warnings.
	preparation *operation.Recording
}

// MakeSpare makes a root with a source's worktree, on no branch, for Materialize to take over.
func (r *Roots) MakeSpare(ctx context.Context, op *operation.Op, owner *pb.Owner, all []*pb.Source) (*pb.Workspace, error) {
	if len(all) != 1 || sources.IsLink(all[0]) || all[0].GetCheckout() != nil {
		return nil, apierr.Invalid("a spare is of one source, which is to get a new worktree")
	}
	workspace := new(pb.Workspace)
	return workspace, r.staged(ctx, op, owner, spareStage, func(s *stage) error {
		if len(s.Entries) > 0 {
			return conflict(s.dir, "is a task's")
		}
		e, err := s.addSpare(ctx, all[0])
		if err != nil {
			return err
		}
		described := e.describe(all[0])
		workspace.Root, workspace.GitConfig, workspace.Sources = s.dir, s.gitConfig(), []*pb.Source{described}
		if err := checkDirectory(described, false); err != nil {
			return err
		}
		return s.writeGitConfig(ctx)
	})
}

func (s *stage) addSpare(ctx context.Context, source *pb.Source) (*entry, error) {
	o, err := s.locate(ctx, source)
	if err != nil {
		return nil, err
	}
	resolver, err := o.repo.Resolver(ctx, s.op.Notef)
	if err != nil {
		return nil, err
	}
	e := &entry{SourceID: source.GetId(), Origin: o.name, Checkout: &pb.Checkout{CommonDir: o.repo.CommonDir}}
	if e.Checkout.Path, err = s.freePath(o.name); err != nil {
		return nil, err
	}
	if err := s.resolveStart(ctx, e, resolver, source); err != nil {
		return nil, err
	}
	e.Worktree = &worktree.Worktree{CommonDir: o.repo.CommonDir, Path: e.Checkout.GetPath(), BaseCommit: e.Checkout.GetBaseCommit()}
	if err := s.journal(e, undoAdd); err != nil {
		return nil, err
	}
	if err := e.Worktree.Create(ctx, o.repo.Git(), "", nil); err != nil {
		return nil, err
	}
	var ready readySpare
	preparation := s.preparation(e, o.repo, source)
	preparation.Op, ready.preparation = s.op.Recorded()
	if ready.Spare, err = e.Worktree.PrepareSpare(ctx, preparation); err != nil {
		return nil, err
	}
	s.readySpares.Store(s.TaskID, ready)
	return e, s.save()
}

// SealSpare notes how a spare is now. Its agent may have written there as it started.
func (r *Roots) SealSpare(ctx context.Context, op *operation.Op, owner *pb.Owner) error {
	return r.with(ctx, op, owner, func(rt *root) (err error) {
		stored, _ := r.readySpares.Load(rt.TaskID)
		ready, isReady := stored.(readySpare)
		if !isReady || rt.spareEntry() == nil {
			return apierr.New(apierr.NotFound, "there is no such spare")
		}
		ready.Spare, err = rt.spareEntry().Worktree.Seal(ctx, rt.git, ready.Spare)
		r.readySpares.Store(rt.TaskID, ready)
		return err
	})
}

// spareEntry returns nil if the root has no spare.
func (rt *root) spareEntry() *entry {
	if i := slices.IndexFunc(rt.Entries, func(e *entry) bool { return e.Stage == spareStage }); i >= 0 {
		return rt.Entries[i]
	}
	return nil
}

func (rt *root) dropSpare(ctx context.Context) error {
	return explainRemoval(rt.rollBack(ctx, spareStage))
}

// takeOverSpare makes the root's spare the entry's worktree, and redoes what has changed since it was made.
// It reports false, and leaves no spare, if the worktree must be made afresh.
func (s *stage) takeOverSpare(ctx context.Context, e *entry, repo *repository.Repository, source *pb.Source) (bool, error) {
	spare := s.spareEntry()
	if spare == nil {
		return false, nil
	}
	stored, _ := s.readySpares.LoadAndDelete(s.TaskID)
	ready, isReady := stored.(readySpare)
	preparation := s.preparation(e, repo, source)
	fit := worktree.Unfit
	if isReady && spare.Worktree.Path == e.Worktree.Path && spare.Worktree.CommonDir == e.Worktree.CommonDir {
		fit = spare.Worktree.FitFor(ctx, preparation, ready.Spare, e.Worktree.BaseCommit)
	}
	s.spareChanged = fit != worktree.Fits
	if fit == worktree.NeedsPreparing && spare.Worktree.Reset(ctx, repo.Git(), e.Worktree.BaseCommit) != nil {
		fit = worktree.Unfit // A fresh checkout reports the cause, if it meets it too.
	}
	if fit == worktree.Unfit {
		return false, s.dropSpare(ctx)
	}

	s.Entries = slices.DeleteFunc(s.Entries, func(other *entry) bool { return other == spare })
	if fit == worktree.Fits {
		e.Worktree.Prepared, e.Worktree.SetupLinks = spare.Worktree.Prepared, spare.Worktree.SetupLinks
	}
	if err := s.journal(e, undoAdd); err != nil {
		return false, err
	}
	if err := e.Worktree.AttachBranch(ctx, repo.Git()); err != nil {
		return false, err
	}
	if fit == worktree.NeedsPreparing {
		return true, s.prepare(ctx, e, preparation)
	}
	for _, activity := range ready.preparation.Activities() {
		s.op.Emit(activity)
	}
	return true, nil
}

// placeFor returns where a new source goes: where the root's spare is, if that can become its worktree.
func (s *stage) placeFor(ctx context.Context, o origin, source *pb.Source) (string, error) {
	if spare := s.spareEntry(); spare != nil && spare.Origin == o.name && !sources.IsLink(source) {
		return spare.Checkout.GetPath(), nil
	}
	if err := s.dropSpare(ctx); err != nil {
		return "", err
	}
	return s.freePath(o.name)
}
