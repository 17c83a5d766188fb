// Package worktree gives a task a git worktree on a branch of its own.
package worktree

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/recoup/recoup/internal/apierr"
	"github.com/recoup/recoup/internal/git"
	"github.com/recoup/recoup/internal/rmtree"
	"github.com/recoup/recoup/services/materializer/internal/repository"
)

// Worktree is a checkout that Recoup has made, or is about to.
type Worktree struct {
	// CommonDir is the repository's .git directory.
	CommonDir  string `json:"common_dir"`
	Path       string `json:"path"`
	Branch     string `json:"branch"`
	BaseCommit string `json:"base_commit"`
	// Furnishings are the ignored paths that Recoup put there, each with a stamp.
	Furnishings map[string]string `json:"furnishings,omitempty"`
}

func (w Worktree) ref() string { return "refs/heads/" + w.Branch }

// in names both directories, which keeps git from ever finding a checkout of the user's instead.
func (w Worktree) in(g git.Git) git.Git {
	return g.In(w.Path).With("GIT_DIR="+filepath.Join(w.Path, ".git"), "GIT_WORK_TREE="+w.Path)
}

// reflogMark is how a rollback knows a branch for Recoup's own. Another process
// may have taken the name between the plan and the making.
func (w Worktree) reflogMark() string {
	return "recoup: made for " + strings.Join(strings.Fields(w.Path), " ")
}

// Create makes the branch, unless this worktree has made it before, and checks it out.
func (w Worktree) Create(ctx context.Context, g git.Git, isNew bool) error {
	repo := repository.At(g, w.CommonDir)
	err := repo.Locked(ctx, func(g git.Git) error {
		if tip, err := repo.Commit(ctx, w.ref()); err != nil {
			return err
		} else if isNew || tip == "" {
			// A branch that has been deleted lives on where it was pushed.
			var pushed string
			if !isNew {
				pushed, _ = g.Text(ctx, "for-each-ref", "--count=1", "--format=%(objectname)", "refs/remotes/*/"+w.Branch)
			}
			if err := g.Run(ctx, "update-ref", "--create-reflog", "-m", w.reflogMark(), w.ref(), cmp.Or(pushed, w.BaseCommit), ""); err != nil {
				return git.Fault(err, apierr.BranchConflict, "git could not make the branch %q; its output says why", w.Branch)
			}
		}
		if err := w.unregister(ctx, g); err != nil {
			return err
		}
		err := g.Run(ctx, "worktree", "add", "--quiet", "--no-checkout", "--", w.Path, w.Branch)
		if err == nil {
			return w.restoreModules()
		}
		if holder := w.holder(ctx, g); holder != "" {
			return apierr.Fault(apierr.BranchConflict, nil, "the task's branch %s is checked out in %s; switch that to another branch", w.Branch, holder)
		}
		return err
	})
	if err == nil {
		// The slow part needs no lock. Its workers mostly wait for the kernel, so there are two to a core.
		err = w.in(g).Run(ctx, "-c", fmt.Sprint("checkout.workers=", min(2*runtime.NumCPU(), 16)), "read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD")
	}
	if git.ExitCode(err) > 0 {
		return w.diagnose(ctx, repo, err)
	}
	return err
}

// diagnose asks git about each thing that makes a checkout fail.
func (w Worktree) diagnose(ctx context.Context, repo *repository.Repository, err error) error {
	g := repo.Git()
	switch {
	case g.Run(ctx, "rev-list", "--objects", "--quiet", "--no-walk", w.BaseCommit) != nil:
		return git.Fault(err, apierr.RepositoryUnusable, "objects are missing from %s, or damaged; run `git fsck` there", w.CommonDir)
	case g.Run(ctx, "grep", "-q", "filter=lfs", w.BaseCommit, "--", "*.gitattributes") == nil && g.Run(ctx, "lfs", "version") != nil:
		return git.Fault(err, apierr.ToolMissing, "the repository uses Git LFS, and git-lfs is not on PATH; install it")
	case !w.hasRoom(ctx, g):
		return git.Fault(err, apierr.DiskFull, "the disk that holds %s is full; free some space", w.Path)
	}
	return git.Fault(err, apierr.Generic, "git could not make a worktree of %s; its output says why", w.CommonDir)
}

// hasRoom tries to write as much as the largest file. Git does not always say why it could not.
func (w Worktree) hasRoom(ctx context.Context, g git.Git) bool {
	var largest int64
	listing, _ := g.Text(ctx, "ls-tree", "-r", "-l", w.BaseCommit)
	for line := range strings.Lines(listing) {
		size, _ := strconv.ParseInt(strings.Fields(line)[3], 10, 64) // A submodule has none.
		largest = max(largest, size)
	}
	probe, err := os.CreateTemp(w.Path, "")
	if err == nil {
		defer os.Remove(probe.Name())
		_, err = io.CopyN(probe, rand.Reader, min(largest, 1<<30))
		probe.Close()
	}
	return err == nil || apierr.FaultOf(err).GetCategory() != apierr.DiskFull
}

// Exists makes sure that what is at the worktree's path is the worktree. In an
// empty directory git would search upwards, and the agent would work in whatever it found.
// It follows a repository that has moved, once `git worktree repair` has told the worktree.
func (w *Worktree) Exists(ctx context.Context, g git.Git) (bool, error) {
	if _, err := os.Stat(w.CommonDir); errors.Is(err, fs.ErrNotExist) {
		moved := *w
		if dir, err := w.in(g).Text(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir"); err == nil {
			if moved.CommonDir = filepath.Clean(dir); moved.adminDir() != "" {
				*w = moved
				return true, nil
			}
		}
		return false, apierr.Fault(apierr.SourceMissing, nil, "the repository %s is gone; put it back, or run `git worktree repair` where it is now", w.CommonDir)
	}
	info, err := os.Lstat(w.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if info.IsDir() {
		found, err := g.In(w.Path).Text(ctx, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir")
		if filepath.FromSlash(found) == w.Path+"\n"+w.CommonDir || err != nil && git.ExitCode(err) < 0 {
			return true, err
		}
		if os.Remove(w.Path) == nil { // It was empty.
			return false, nil
		}
	}
	return false, apierr.Fault(apierr.WorkspaceConflict, nil, "%s is no longer a worktree of %s, and was left as it is; move it away", w.Path, w.CommonDir)
}

// Remove takes the worktree away with all that is in it, and keeps its branch. Its
// submodules' repositories stay too, unless it goes for good.
func (w Worktree) Remove(ctx context.Context, g git.Git, forGood bool) error {
	if err := rmtree.Remove(ctx, w.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, err := os.Stat(w.CommonDir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return repository.At(g, w.CommonDir).Locked(ctx, func(g git.Git) error {
		if err := w.unregister(ctx, g); err != nil || !forGood {
			return err
		}
		return rmtree.Remove(ctx, w.keptModules())
	})
}

// DropBranch deletes the branch if Recoup made it and nobody has added to it, and
// reports whether it is still there.
func (w Worktree) DropBranch(ctx context.Context, g git.Git) (kept bool, err error) {
	if _, err := os.Stat(w.CommonDir); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	repo := repository.At(g, w.CommonDir)
	err = repo.Locked(ctx, func(g git.Git) error {
		tip, err := repo.Commit(ctx, w.ref())
		if tip == "" {
			return err
		}
		log, _ := g.Text(ctx, "reflog", "show", "--format=%gs", w.ref(), "--") // With no log, it is not known to be ours.
		if kept = tip != w.BaseCommit || !strings.Contains(log, w.reflogMark()) || w.holder(ctx, g) != ""; kept {
			return nil
		}
		return g.Run(ctx, "update-ref", "-d", w.ref(), tip)
	})
	return kept, err
}
