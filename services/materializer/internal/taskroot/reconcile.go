package taskroot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/recoup/recoup/internal/model/sources"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/repository"
	"github.com/recoup/recoup/services/materializer/internal/worktree"
)

// reconcile makes the disk agree with a source that has been there before. What
// Recoup did not make is never replaced.
func (s *stage) reconcile(ctx context.Context, source *pb.Source) (*entry, error) {
	e := s.find(source.GetId())
	if e == nil {
		var err error
		if e, err = s.entryFromRecord(ctx, source); err != nil {
			return nil, err
		}
	}
	if e.Worktree == nil {
		return e, s.reconcileLink(e)
	}
	e.adopt(source)
	state, err := s.inspect(ctx, e)
	switch {
	case err != nil:
		return nil, err
	case state.Condition == worktree.Deleted:
		return e, s.remake(ctx, e, source)
	case state.Problem != nil:
		return nil, state.Problem
	}
	s.follow(e, source, state)
	return e, nil
}

// follow brings an entry up to date with what its worktree is now.
func (s *stage) follow(e *entry, source *pb.Source, state worktree.State) {
	e.Checkout = state.Update(e.describe(source))
	e.Worktree.Branch = e.Checkout.GetBranch()
}

// remake checks a deleted worktree out again, from wherever its commits still are.
func (s *stage) remake(ctx context.Context, e *entry, source *pb.Source) error {
	o, err := s.locate(ctx, source)
	if err != nil {
		return err
	}
	if err := s.refetch(ctx, e, o.repo, source); err != nil {
		return err
	}
	// Only now is the repository sure to be there.
	e.Worktree.CommonDir = o.repo.CommonDir
	state, err := s.inspect(ctx, e)
	if err != nil {
		return err
	} else if state.Condition != worktree.Deleted {
		return cmp.Or(state.Problem, conflict(e.Worktree.Path, "has just appeared"))
	}
	s.follow(e, source, state)
	if err := s.rescue(ctx, e); err != nil {
		return err
	}
	if err := os.Remove(e.Worktree.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}

	start, from := "", "on the branch "+e.Worktree.Branch
	if state.Branch == "" {
		if start, err = lastKnownCommit(ctx, o.repo, e.Checkout); err != nil {
			return err
		}
		from = fmt.Sprintf("from %.12s, since its branch %s is gone too", start, e.Worktree.Branch)
	}
	// The count is stored with the entry, so launch learns of this even if the answer is lost.
	e.Checkout.TimesRemade = max(e.Checkout.GetTimesRemade(), source.GetCheckout().GetTimesRemade()) + 1
	if err := s.journal(e, undoRestore); err != nil {
		return err
	}
	s.healed(commonv1.HealKind_HEAL_KIND_WORKTREE, "the worktree %s had been deleted, and was made again %s.", e.name(), from)
	return s.checkOut(ctx, e, o.repo, source, start)
}

// lastKnownCommit returns the newest that is left of a deleted branch: what was
// pushed of it, what it had when it was last seen, or else its start.
func lastKnownCommit(ctx context.Context, repo *repository.Repository, k *pb.Checkout) (string, error) {
	g := repo.Git()
	pushed, err := g.Text(ctx, "for-each-ref", "--count=1", "--format=%(objectname)", "refs/remotes/*/"+k.GetRemoteBranch())
	if err != nil {
		return "", err
	}
	seen, err := repo.Commit(ctx, cmp.Or(k.GetBranchTip(), k.GetBaseCommit()))
	if pushed != "" && (seen == "" || g.Run(ctx, "merge-base", "--is-ancestor", seen, pushed) == nil) {
		return pushed, err
	}
	return cmp.Or(seen, k.GetBaseCommit()), err
}

// refetch gives a mirror what a worktree needs, for a host that has lost it with the root.
func (s *stage) refetch(ctx context.Context, e *entry, repo *repository.Repository, source *pb.Source) error {
	if !sources.IsURL(source.GetRepository()) {
		return setRemotes(ctx, repo, source.GetCarried()) // Launch has sent the commits again.
	}
	k := e.Checkout
	if base, err := repo.Commit(ctx, k.GetBaseCommit()); base != "" || err != nil {
		return err
	}
	resolver, err := repo.Resolver(ctx, s.op.Notef)
	if err != nil {
		return err
	}
	if _, pushed, err := resolver.Continue(ctx, k.GetRemoteBranch(), 0); pushed || err != nil {
		return err
	}
	_, err = resolver.Resolve(ctx, cmp.Or(k.GetBaseBranch(), source.GetBase()), false)
	return err
}

// entryFromRecord makes an entry from launch's record, for a root that was deleted with its marker.
func (s *stage) entryFromRecord(ctx context.Context, source *pb.Source) (*entry, error) {
	k := source.GetCheckout()
	if _, err := os.Lstat(k.GetPath()); !errors.Is(err, fs.ErrNotExist) || filepath.Dir(k.GetPath()) != s.dir {
		return nil, conflict(k.GetPath(), "is not known to be Recoup's")
	}
	o, err := s.locate(ctx, source)
	if err != nil {
		return nil, err
	}
	e := &entry{SourceID: source.GetId(), Origin: o.name, Checkout: k}
	if !sources.IsLink(source) {
		e.Worktree = &worktree.Worktree{CommonDir: o.repo.CommonDir, Path: k.GetPath(), Branch: k.GetBranch(), BaseCommit: k.GetBaseCommit()}
	}
	return e, nil
}

func (s *stage) reconcileLink(e *entry) error {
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
	if err := s.journal(e, how); err != nil {
		return err
	}
	s.healed(commonv1.HealKind_HEAL_KIND_LINK, "the link %s was missing or led elsewhere, and leads to %s again.", e.name(), target)
	return errors.Join(unlink(path), makeLink(target, path))
}
