package taskroot

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/recoup/recoup/internal/base/atomicfile"
	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/worktree"
)

// Found is a task's worktree: as it was recorded, and as it is.
type Found struct {
	Worktree worktree.Worktree
	State    worktree.State
	// UsersCheckout is where its hooks come from.
	UsersCheckout string
}

// Inspect finds out what has become of a repository that has been put into a root. It
// takes no lock, so that reading a task never waits for a long set-up.
func (r *Roots) Inspect(ctx context.Context, g git.Git, source *pb.Source) (found Found, err error) {
	if sources.IsLink(source) {
		found.State, err = worktree.InspectLinked(ctx, g, source.GetCheckout())
		return found, err
	}
	return r.inspectWith(ctx, g, source.GetCheckout(), worktree.Worktree.Inspect)
}

// InspectBranch is Inspect for a worktree whose merge base is not needed.
func (r *Roots) InspectBranch(ctx context.Context, g git.Git, source *pb.Source) (Found, error) {
	return r.inspectWith(ctx, g, source.GetCheckout(), worktree.Worktree.InspectBranch)
}

type inspection func(worktree.Worktree, context.Context, git.Git, *pb.Checkout) (worktree.State, error)

func (r *Roots) inspectWith(ctx context.Context, g git.Git, k *pb.Checkout, inspect inspection) (found Found, _ error) {
	e, err := r.readEntry(k.GetPath())
	if err != nil {
		found.State = worktree.State{Condition: worktree.Foreign, Problem: err}
		return found, nil
	}
	found.State, err = inspect(*e.Worktree, ctx, g, k)
	// The repository may have moved since the record was written.
	e.Worktree.CommonDir = cmp.Or(found.State.CommonDir, e.Worktree.CommonDir)
	found.Worktree, found.UsersCheckout = *e.Worktree, r.usersCheckout(e)
	return found, err
}

// SetupLinks returns the links that set-up made in the worktree at path, if that is a task's.
func (r *Roots) SetupLinks(path string) []string {
	e, err := r.readEntry(path)
	if err != nil {
		return nil
	}
	return e.Worktree.IntactSetupLinks()
}

// readEntry returns the record of the worktree at path.
func (r *Roots) readEntry(path string) (*entry, error) {
	dir := filepath.Dir(path)
	if filepath.Dir(dir) != r.dir {
		return nil, apierr.Invalid("%s is in no task's root on this host", path)
	}
	m, err := atomicfile.Load[manifest](filepath.Join(dir, markerName), formatVersion)
	if paths.IsMissing(err) {
		return nil, apierr.Fault(apierr.SourceMissing, nil, "%s has been deleted, or Recoup's record in it has; a prompt or a retry makes a deleted one again", dir)
	} else if err != nil {
		return nil, conflict(dir, "has a marker that cannot be read ("+err.Error()+")")
	}
	for _, e := range m.Entries {
		if e.Worktree != nil && e.Worktree.Path == path {
			return e, nil
		}
	}
	return nil, conflict(path, "is not known to be Recoup's")
}

// usersCheckout returns the directory that a relative core.hooksPath is read from. A
// mirror has no checkout of the user's, and so only the hooks in its own directory.
func (r *Roots) usersCheckout(e *entry) string {
	if paths.Within(r.repos.Dir, e.Worktree.CommonDir) {
		return e.Worktree.CommonDir
	}
	// The checkout that the task started from may have moved, or been a worktree that is gone.
	if _, err := readableFolder(e.Origin); err != nil {
		return filepath.Dir(e.Worktree.CommonDir)
	}
	return e.Origin
}
