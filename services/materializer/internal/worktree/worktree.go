package worktree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/recoup/recoup/internal/apierr"
	"github.com/recoup/recoup/internal/git"
)

// Worktree is a checkout that Recoup has made, or is about to.
type Worktree struct {
	// CommonDir is the repository's .git directory.
	CommonDir string `json:"common_dir"`
	Path      string `json:"path"`
	Branch    string `json:"branch"`
	Base      Base   `json:"base"`
}

// locked runs work while no other Recoup process adds or removes a worktree of
// the repository: git reads their half-written metadata, and fails.
func (w Worktree) locked(ctx context.Context, g git.Git, work func(git.Git) error) error {
	lock := flock.New(filepath.Join(w.CommonDir, "recoup.lock"), flock.SetPermissions(0o666))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	return work(g.In(w.CommonDir).With("GIT_DIR=" + w.CommonDir))
}

// Create makes the branch and checks it out.
func (w Worktree) Create(ctx context.Context, g git.Git) error {
	err := w.locked(ctx, g, func(g git.Git) error {
		return g.Run(ctx, "worktree", "add", "--quiet", "--no-checkout", "--no-track", "-b", w.Branch, "--", w.Path, w.Base.Commit)
	})
	if err == nil {
		// The slow part needs no lock. Naming both directories keeps git from
		// ever finding a checkout of the user's instead.
		err = g.In(w.Path).With("GIT_DIR="+filepath.Join(w.Path, ".git"), "GIT_WORK_TREE="+w.Path).
			Run(ctx, "-c", "checkout.workers=0", "read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD")
	}
	return fault(err, apierr.Generic, "git could not make a worktree of %s; its output says why", w.CommonDir)
}

// Check makes sure that the worktree is still there. In an empty directory git
// would search upwards, and the agent would work in whatever it found.
func (w Worktree) Check(ctx context.Context, g git.Git) error {
	info, err := os.Lstat(w.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return apierr.Fault(apierr.SourceMissing, nil, "the worktree %s is gone; what was committed is on the branch %s, so start a new task from that", w.Path, w.Branch)
	} else if err != nil {
		return err
	}
	if info.IsDir() {
		top, err := g.In(w.Path).Text(ctx, "rev-parse", "--show-toplevel")
		if err == nil && filepath.Clean(top) == w.Path || err != nil && git.ExitCode(err) < 0 {
			return err
		}
	}
	return apierr.Fault(apierr.WorkspaceConflict, nil, "%s is no longer a worktree of %s; if the repository has moved, run `git worktree repair` in it", w.Path, w.CommonDir)
}

// Discard undoes as much of Create as was done. It is only for a worktree that
// nobody has worked in.
func (w Worktree) Discard(ctx context.Context, g git.Git) error {
	if err := os.RemoveAll(w.Path); err != nil {
		return err
	}
	if _, err := os.Stat(w.CommonDir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return w.locked(ctx, g, func(g git.Git) error {
		list, err := g.Text(ctx, "worktree", "list", "--porcelain")
		if err != nil {
			return err
		}
		// Only this registration: a prune would also drop those of unmounted disks.
		if slices.Contains(strings.Split(list, "\n"), "worktree "+filepath.ToSlash(w.Path)) {
			if err := g.Run(ctx, "worktree", "remove", "--force", "--force", "--", w.Path); err != nil {
				return err
			}
		}
		ref := "refs/heads/" + w.Branch
		tip, err := g.Text(ctx, "rev-parse", "--quiet", "--verify", ref)
		if git.ExitCode(err) == 1 || err == nil && tip != w.Base.Commit {
			return nil // It was never made, or it has commits and so is someone's work.
		}
		return g.Run(ctx, "update-ref", "-d", ref, w.Base.Commit)
	})
}
