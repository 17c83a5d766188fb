package worktree

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/apierr"
	"github.com/recoup/recoup/internal/clip"
	"github.com/recoup/recoup/internal/commands"
	"github.com/recoup/recoup/internal/git"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/proc"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	"github.com/recoup/recoup/services/materializer/internal/repository"
)

const (
	includeFile     = ".worktreeinclude"
	maxIncludeBytes = 2 << 30
)

// Furnish makes a fresh worktree ready to use.
func (w *Worktree) Furnish(ctx context.Context, op *operation.Op, procs *proc.Supervisor, repo *repository.Repository, setup *commonv1.Command) error {
	g := git.New(procs, op.Env, w.Path)
	if err := w.initSubmodules(ctx, g, repo); git.ExitCode(err) > 0 || errors.Is(err, git.ErrNoAnswer) {
		op.Notef("Warning: not every submodule of %s is checked out: %s", filepath.Base(w.Path), clip.Head(err.Error(), 600))
	} else if err != nil {
		return err
	}
	if attributes, _ := os.ReadFile(filepath.Join(w.Path, ".gitattributes")); bytes.Contains(attributes, []byte("filter=lfs")) &&
		g.Run(ctx, "config", "--get-regexp", `^filter\.lfs\.(process|smudge)$`) != nil {
		op.Notef("Warning: %s uses Git LFS, which git is not set up for, so its large files are only pointers. `git lfs install` sets it up.", filepath.Base(w.Path))
	}
	included, err := w.include(ctx, op, repo)
	if err != nil || !included && setup == nil {
		return err
	}
	copied, err := ignoredPaths(ctx, g)
	if err == nil && setup != nil {
		err = w.runSetup(ctx, op, procs, setup)
	}
	if err != nil {
		return err
	}
	w.Furnishings = map[string]string{}
	ignored, err := ignoredPaths(ctx, g)
	for _, name := range ignored {
		if w.Furnishings[name] = setupsOwn; slices.Contains(copied, name) || !strings.HasSuffix(name, "/") {
			w.Furnishings[name] = stamp(filepath.Join(w.Path, name))
		}
	}
	return err
}

// ignoredPaths has an ignored directory, with a slash, in place of what it holds.
func ignoredPaths(ctx context.Context, g git.Git) ([]string, error) {
	listing, err := g.Text(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	return strings.FieldsFunc(listing, isNUL), err
}

func isNUL(r rune) bool { return r == 0 }

// setupsOwn is the stamp of a directory that set-up has made, such as node_modules.
// It stays set-up's whatever goes into it.
const setupsOwn = "made by set-up"

// stamp changes when a file at or below a path is added or edited.
func stamp(top string) string {
	sum := sha256.New()
	_ = filepath.Walk(top, func(path string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			fmt.Fprintln(sum, path, info.Size(), info.ModTime().UnixNano())
		}
		return nil
	})
	return fmt.Sprintf("%.8x", sum.Sum(nil))
}

func (w *Worktree) initSubmodules(ctx context.Context, g git.Git, repo *repository.Repository) error {
	if _, err := os.Lstat(filepath.Join(w.Path, ".gitmodules")); err != nil {
		return nil
	}
	// This writes to the repository's one config file.
	if err := repo.Locked(ctx, func(git.Git) error { return g.Run(ctx, "submodule", "--quiet", "init") }); err != nil {
		return err
	}
	_, err := g.Remote(ctx, git.Transfer, "submodule", "--quiet", "update", "--init", "--recursive", "--checkout", "--jobs=4")
	return err
}

// include copies the files that the checkout both ignores and names in includeFile.
func (w *Worktree) include(ctx context.Context, op *operation.Op, repo *repository.Repository) (bool, error) {
	if _, err := os.Stat(filepath.Join(repo.Checkout, includeFile)); err != nil || repo.Checkout == "" {
		return false, nil
	}
	g := repo.Git().In(repo.Checkout)
	named, err := g.Text(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-from="+includeFile)
	if err != nil {
		return false, git.Fault(err, apierr.SetupFailed, "git cannot read %s in %s", includeFile, repo.Checkout)
	}
	var ignored strings.Builder
	if err := g.Pipe(ctx, strings.NewReader(named), &ignored, "check-ignore", "-z", "--stdin"); err != nil && git.ExitCode(err) != 1 {
		return false, err
	}
	to, err := os.OpenRoot(w.Path)
	if err != nil {
		return false, err
	}
	defer to.Close()
	var files, size int64
	for name := range strings.FieldsFuncSeq(ignored.String(), isNUL) {
		from := filepath.Join(repo.Checkout, name)
		info, err := os.Lstat(from)
		if err != nil {
			continue // It has just been deleted.
		}
		if size += info.Size(); size > maxIncludeBytes {
			return false, apierr.Fault(apierr.SetupFailed, nil, "%s names over 2 GiB of files; name less, and let --setup make the rest", includeFile)
		}
		// A file that the base has stays as it is.
		if err := copyInto(to, name, from, info); err != nil && !errors.Is(err, fs.ErrExist) {
			return false, fmt.Errorf("copying what %s names: %w", includeFile, err)
		}
		files++
	}
	op.Notef("%s names %d of the ignored files, which are now in the worktree.", includeFile, files)
	return files > 0, nil
}

func copyInto(root *os.Root, name, from string, info fs.FileInfo) error {
	if err := root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	if target, err := os.Readlink(from); err == nil {
		return root.Symlink(target, name)
	} else if !info.Mode().IsRegular() {
		return nil
	}
	src, err := os.Open(from)
	if err != nil {
		return err
	}
	defer src.Close()
	dst, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(dst, src)
	return errors.Join(err, dst.Close())
}

func (w *Worktree) runSetup(ctx context.Context, op *operation.Op, procs *proc.Supervisor, setup *commonv1.Command) error {
	op.Notef("Set-up: %s", commands.Redacted(setup, op.Env))
	argv := setup.GetArgv()
	if setup.GetLine() != "" {
		argv = proc.Shell(setup.GetLine())
	}
	tail := clip.NewBuffer(0, 8<<10)
	out := commands.Redactor(setup, op.Env).NewWriter(io.MultiWriter(tail, op.Output(1<<20)))
	limit := commands.Timeout(setup.GetTimeout())
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	state, err := procs.Run(limited, proc.Spec{Argv: argv, Dir: w.Path, Env: op.Env, Stdout: out, Stderr: out})
	switch err = errors.Join(err, out.Flush()); {
	case ctx.Err() != nil:
		return ctx.Err()
	case limited.Err() != nil:
		err = fmt.Errorf("it took longer than %v", limit)
	case err == nil && !state.Success():
		err = errors.New(state.String())
	case err == nil:
		return nil
	}
	return apierr.Fault(apierr.SetupFailed, tail.Bytes(), "the set-up command failed in %s (%v); mend what it needs", filepath.Base(w.Path), err)
}
