package taskroot

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/recoup/recoup/internal/sources"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/repository"
	"github.com/recoup/recoup/services/materializer/internal/worktree"
)

// reconcile makes the disk agree with a source that has been there before. What
// Recoup did not make is never replaced.
func (c *change) reconcile(ctx context.Context, source *pb.Source) (*entry, error) {
	e := c.find(source.GetId())
	if e == nil {
		var err error
		if e, err = c.recall(ctx, source); err != nil {
			return nil, err
		}
	}
	if e.Worktree == nil {
		return e, c.reconcileLink(e)
	}
	known := e.Worktree.CommonDir
	if exists, err := e.Worktree.Exists(ctx, c.git); exists && e.Worktree.CommonDir != known {
		return e, c.save()
	} else if exists || err != nil {
		return e, err
	}
	o, err := c.locate(ctx, source)
	if err == nil {
		err = c.refill(ctx, e, o.repo, source)
	}
	if err == nil {
		err = c.journal(e, undoRestore)
	}
	if err != nil {
		return nil, err
	}
	c.healed(commonv1.HealKind_HEAL_KIND_WORKTREE, "the worktree %s had been deleted, and was made again on the branch %s. What that branch does not have is gone.", e.name(), e.Worktree.Branch)
	return e, c.checkOut(ctx, e, o.repo, source, false)
}

// refill gives a mirror what a worktree needs, for a host that has lost it with the root.
func (c *change) refill(ctx context.Context, e *entry, repo *repository.Repository, source *pb.Source) error {
	if !sources.IsURL(source.GetRepository()) {
		return repo.SetOrigin(ctx, source.GetCarried().GetRemoteUrl()) // Launch has sent the commits again.
	}
	k := e.Checkout
	if base, err := repo.Commit(ctx, k.GetBaseCommit()); base != "" || err != nil {
		return err
	}
	resolver, err := repo.Resolver(ctx, c.op.Notef)
	if err != nil {
		return err
	}
	if _, pushed, err := resolver.Continue(ctx, k.GetRemoteBranch(), 0); pushed || err != nil {
		return err
	}
	_, err = resolver.Resolve(ctx, cmp.Or(k.GetBaseBranch(), source.GetBase()), false)
	return err
}

// recall makes an entry from launch's record, for a root that was deleted with its marker.
func (c *change) recall(ctx context.Context, source *pb.Source) (*entry, error) {
	k := source.GetCheckout()
	if _, err := os.Lstat(k.GetPath()); !errors.Is(err, fs.ErrNotExist) || filepath.Dir(k.GetPath()) != c.dir {
		return nil, conflict(k.GetPath(), "is not known to be Recoup's")
	}
	o, err := c.locate(ctx, source)
	if err != nil {
		return nil, err
	}
	e := &entry{SourceID: source.GetId(), Origin: o.name, Checkout: k}
	if !sources.IsLink(source) {
		e.Worktree = &worktree.Worktree{CommonDir: o.repo.CommonDir, Path: k.GetPath(), Branch: k.GetBranch(), BaseCommit: k.GetBaseCommit()}
	}
	return e, nil
}

func (c *change) reconcileLink(e *entry) error {
	path, target := e.Checkout.GetPath(), e.Checkout.GetTarget()
	if _, err := readableFolder(target); err != nil {
		return err
	}
	now, err := os.Readlink(path)
	how := undoRepoint
	switch {
	case now == target:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		how = undoRestore
	case err != nil:
		return conflict(path, "should be a link to "+target+", and is something that Recoup did not make")
	}
	e.OldTarget = now
	if err := c.journal(e, how); err != nil {
		return err
	}
	c.healed(commonv1.HealKind_HEAL_KIND_LINK, "the link %s was missing or led elsewhere, and leads to %s again.", e.name(), target)
	return errors.Join(unlink(path), makeLink(target, path))
}
