package worktree

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/recoup/recoup/internal/base/atomicfile"
	"github.com/recoup/recoup/internal/base/failpoint"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/host/treecopy"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// A lock file that a killed git leaves does not say whose it is. So Recoup takes the
// index's lock itself, with these words in it, and lets git work on a copy of the index.
var lockText = []byte("recoup index lock, version 1\n")

// indexFiles are the files of that scheme, in a worktree's git directory.
type indexFiles struct {
	index, lock string
	// draft is the copy, and stagedLock is the lock before it is put in place.
	draft, stagedLock string
}

func indexFilesIn(gitDir string) indexFiles {
	return indexFiles{
		index:      filepath.Join(gitDir, "index"),
		lock:       filepath.Join(gitDir, "index.lock"),
		draft:      filepath.Join(gitDir, "recoup-index"),
		stagedLock: filepath.Join(gitDir, "recoup-lock"),
	}
}

// WithIndex locks the worktree's index while work changes it with the Git that it is given.
func (s State) WithIndex(ctx context.Context, g git.Git, work func(git.Git) error) error {
	f := indexFilesIn(s.GitDir)
	if err := atomicfile.Write(f.stagedLock, lockText); err != nil {
		return err
	}
	// A link appears with its text or not at all, and fails if the name is taken.
	if err := os.Link(f.stagedLock, f.lock); errors.Is(err, fs.ErrExist) {
		return apierr.Fault(apierr.PublishFailed, nil,
			"the index of %s is locked, and not by Recoup; let the git that is working there finish, or if none is, run: %s", filepath.Base(s.Path), commands.Join("rm", f.lock))
	} else if err != nil {
		return err
	}
	failpoint.At("amid index lock")
	err := f.copyIndex()
	if err == nil {
		err = work(g.With("GIT_INDEX_FILE=" + f.draft))
	}
	if err != nil {
		// Git may have been killed, while Recoup was not.
		err = errors.Join(err, f.clearRefLocks(context.WithoutCancel(ctx), g))
	}
	return errors.Join(err, f.unlock())
}

// clearRefLocks removes the locks on HEAD and its branch that a killed commit has left.
// The branch's lock holds the commit that git was about to put there. That is Recoup's if it
// has just what the draft has, since nobody else can commit while Recoup has the index.
func (f indexFiles) clearRefLocks(ctx context.Context, g git.Git) error {
	gitDir := filepath.Dir(f.index)
	g = g.In(gitDir).With("GIT_DIR="+gitDir, "GIT_WORK_TREE="+gitDir, "GIT_INDEX_FILE="+f.draft).WithoutHooks()
	// Whatever git cannot answer leaves the locks in place, and the next commit names them.
	ref, _ := g.Text(ctx, "symbolic-ref", "--quiet", "HEAD")
	branchLock := filepath.Join(readPointer(filepath.Join(gitDir, "commondir"), ""), ref+".lock")
	text, _ := os.ReadFile(branchLock)
	commit := strings.TrimSpace(string(text))
	if ref == "" || commit == "" {
		return nil
	}
	parent, _ := g.Text(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", commit+"^")
	head, _ := g.Text(ctx, "rev-parse", "--quiet", "--verify", "HEAD")
	if parent == "" || parent != head {
		return nil
	}
	if isDraft, _ := g.Holds(ctx, "diff-index", "--cached", "--quiet", "--ignore-submodules=none", commit, "--"); !isDraft {
		return nil
	}
	// The branch's lock is the proof for both, so it goes last.
	return removeFiles(filepath.Join(gitDir, "HEAD.lock"), branchLock)
}

// copyIndex gives the copy its name only once it is whole, since unlock trusts whatever has that name.
func (f indexFiles) copyIndex() error {
	partial := f.draft + ".partial"
	if err := removeFiles(partial); err != nil {
		return err
	}
	// The copy keeps the index's time, by which git knows which entries to distrust.
	if err := treecopy.File(f.index, partial); errors.Is(err, fs.ErrNotExist) {
		return os.RemoveAll(f.draft) // Git makes a new one.
	} else if err != nil {
		return err
	}
	return os.Rename(partial, f.draft)
}

// unlock makes the copy the index. Git replaces the copy in one step, so it is whole
// wherever git was stopped, and it agrees with any commit that git has made.
func (f indexFiles) unlock() error {
	if err := os.Rename(f.draft, f.index); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	failpoint.At("amid index unlock")
	return removeFiles(f.draft+".lock", f.draft+".partial", f.stagedLock, f.lock)
}

// removeFiles removes, in order, those that are there.
func removeFiles(files ...string) error {
	for _, file := range files {
		if err := os.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// ClearOwnLock finishes a WithIndex that was killed. The caller must have the
// worktree to itself. Anybody else's lock stays.
func (w Worktree) ClearOwnLock(ctx context.Context, g git.Git, op *operation.Op) error {
	admin := w.adminDir()
	if admin == "" {
		return nil
	}
	f := indexFilesIn(admin)
	if text, _ := os.ReadFile(f.lock); !bytes.Equal(text, lockText) {
		return nil
	}
	// Cut short, this would lose the proof that the other locks are Recoup's.
	if err := f.clearRefLocks(context.WithoutCancel(ctx), g); err != nil {
		return err
	}
	if err := f.unlock(); err != nil {
		return err
	}
	op.Healf(commonv1.HealKind_HEAL_KIND_GIT_LOCK, "a commit of Recoup's was cut off in %s, and the locks that it left were cleared.", filepath.Base(w.Path))
	return nil
}
