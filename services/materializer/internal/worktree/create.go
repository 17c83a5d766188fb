package worktree

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"strings"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/services/materializer/internal/repository"
)

// Create checks the branch out, or with no branch the base commit. With a start it first makes
// the branch there, and fails if the name is taken. hasFirstFiles may be nil: see checkOutFirstFiles.
func (w Worktree) Create(ctx context.Context, g git.Git, start string, hasFirstFiles func()) error {
	repo := repository.At(g, w.CommonDir)
	err := repo.Locked(ctx, func(g git.Git) error { return w.register(ctx, g, start) })
	if err == nil {
		err = repo.Git().ShareFilterFolders(ctx, w.CommonDir, w.adminDir())
	}
	if err == nil && hasFirstFiles != nil && w.checkOutFirstFiles(ctx, w.in(g).WithoutHooks()) {
		hasFirstFiles()
	}
	if err == nil {
		// The slow part needs no lock. Its workers mostly wait for the kernel, so there are two to a core.
		workers := fmt.Sprint("checkout.workers=", min(2*runtime.NumCPU(), 16))
		err = w.in(g).WithoutHooks().Run(ctx, "-c", workers, "read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD")
	}
	if git.ExitCode(err) > 0 {
		return w.diagnose(ctx, repo, err)
	}
	return err
}

// maxFirstFiles keeps a repository with no folders from being checked out name by name.
const maxFirstFiles = 500

// checkOutFirstFiles writes the top-level files and dot-folders, where agents and version managers
// find their settings. It reports whether it has. If git fails, the whole checkout says why.
func (w Worktree) checkOutFirstFiles(ctx context.Context, g git.Git) bool {
	listing, err := g.Paths(ctx, "ls-tree", "-z", "HEAD")
	var names []string
	for _, line := range listing {
		details, name, _ := strings.Cut(line, "\t")
		if strings.Contains(details, " blob ") || strings.Contains(details, " tree ") && strings.HasPrefix(name, ".") {
			names = append(names, name)
		}
	}
	if err != nil || len(names) == 0 || len(names) > maxFirstFiles {
		return err == nil && len(names) == 0
	}
	return g.Pipe(ctx, strings.NewReader(strings.Join(names, "\x00")), nil,
		"--literal-pathspecs", "checkout", "--quiet", "--no-recurse-submodules", "HEAD", "--pathspec-from-file=-", "--pathspec-file-nul") == nil
}

func (w Worktree) makeBranch(ctx context.Context, g git.Git, start string) error {
	err := g.Run(ctx, "update-ref", "--create-reflog", "-m", w.reflogMark(), "refs/heads/"+w.Branch, start, "")
	return git.Quote(err, apierr.BranchConflict, "git could not make the branch %q", w.Branch)
}

func (w Worktree) register(ctx context.Context, g git.Git, start string) error {
	if start != "" {
		if err := w.makeBranch(ctx, g, start); err != nil {
			return err
		}
	}
	if err := w.unregister(ctx, g); err != nil {
		return err
	}
	err := g.Run(ctx, "worktree", "add", "--quiet", "--no-checkout", "--", w.Path, cmp.Or(w.Branch, w.BaseCommit))
	if err == nil {
		return w.restoreModules()
	}
	if holder := holderOf(ctx, g, w.Branch); holder != "" {
		return apierr.Fault(apierr.BranchConflict, nil, "the task's branch %s is checked out in %s; switch that to another branch", w.Branch, holder)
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
	return git.Quote(err, apierr.Generic, "git could not make a worktree of %s", w.CommonDir)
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
