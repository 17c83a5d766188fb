package worktree

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/host/usercmd"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	"github.com/recoup/recoup/services/materializer/internal/repository"
)

// Preparation is what it takes to make a fresh worktree ready to use.
type Preparation struct {
	Op    *operation.Op
	Procs *proc.Supervisor
	Repo  *repository.Repository
	// UsersCheckout is where hooks come from.
	UsersCheckout string
	// Setup may be nil.
	Setup *commonv1.Command

	// isStrict makes errors of the warnings about a submodule or the hook, whose causes may pass.
	isStrict bool
}

// AddsNothing reports whether Prepare is sure to add no file, submodules aside. It takes each
// ignored file that appears meanwhile for Recoup's own, so else nobody may write there until it ends.
func (w Worktree) AddsNothing(ctx context.Context, p Preparation) bool {
	if p.Setup != nil || hasIncludeFile(p.Repo) {
		return false
	}
	hook, err := w.findPostCheckoutHook(ctx, p.Repo.Git(), p.UsersCheckout)
	return hook == "" && err == nil
}

// Prepare adds the submodules and the included files, runs the user's post-checkout
// hook and then the set-up command, and records what all that has put there.
func (w *Worktree) Prepare(ctx context.Context, p Preparation) error {
	g := git.New(p.Procs, p.Op.Env, w.Path)
	name := filepath.Base(w.Path)
	if err := w.initSubmodules(ctx, g, p.Repo); git.ExitCode(err) > 0 || errors.Is(err, git.ErrNoAnswer) {
		if p.isStrict {
			return apierr.Fault(apierr.SetupFailed, nil, "not every submodule could be checked out: %s", git.Reason(err))
		}
		p.Op.Notef("Warning: not every submodule of %s is checked out: %s", name, clip.Head(err.Error(), 600))
	} else if err != nil {
		return err
	}
	if w.lacksLFS(ctx, g) {
		p.Op.Notef("Warning: %s uses Git LFS, which git is not set up for, so its large files are only pointers. `git lfs install` sets it up.", name)
	}
	included, err := w.include(ctx, p.Op, p.Repo)
	if err != nil {
		return err
	}
	hook, err := w.postCheckoutHook(ctx, g, p.UsersCheckout)
	if err != nil {
		return err
	}
	w.Prepared, w.SetupLinks = nil, nil
	if !included && hook == nil && p.Setup == nil {
		return nil
	}

	copied, err := g.Ignored(ctx)
	if err != nil {
		return err
	}
	if hook != nil {
		if _, err := w.run(ctx, p, hook); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil && p.isStrict {
			return apierr.Fault(apierr.SetupFailed, nil, "your post-checkout hook failed (%v)", err)
		} else if err != nil {
			p.Op.Notef("Warning: your post-checkout hook failed in %s (%v). The task goes on.", name, err)
		}
	}
	if p.Setup != nil {
		p.Op.Notef("Set-up: %s", commands.Redacted(p.Setup, p.Op.Env))
		if output, err := w.run(ctx, p, p.Setup); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			return apierr.Fault(apierr.SetupFailed, output, "the set-up command failed in %s (%v); mend what it needs", name, err)
		}
	}
	return w.recordPrepared(ctx, g, copied)
}

func (w Worktree) hasSubmodules() bool {
	_, err := os.Lstat(filepath.Join(w.Path, ".gitmodules"))
	return err == nil
}

func (w *Worktree) initSubmodules(ctx context.Context, g git.Git, repo *repository.Repository) error {
	if !w.hasSubmodules() {
		return nil
	}
	// This writes to the repository's one config file.
	if err := repo.Locked(ctx, func(git.Git) error { return g.Run(ctx, "submodule", "--quiet", "init") }); err != nil {
		return err
	}
	_, err := g.WithoutHooks().Remote(ctx, git.TransferTimeout, "submodule", "--quiet", "update", "--init", "--recursive", "--checkout", "--jobs=4")
	return err
}

func (w *Worktree) lacksLFS(ctx context.Context, g git.Git) bool {
	attributes, _ := os.ReadFile(filepath.Join(w.Path, ".gitattributes"))
	return bytes.Contains(attributes, []byte("filter=lfs")) && g.Run(ctx, "config", "--get-regexp", `^filter\.lfs\.(process|smudge)$`) != nil
}

// findPostCheckoutHook returns the hook's path, or "" if there is none.
func (w Worktree) findPostCheckoutHook(ctx context.Context, g git.Git, usersCheckout string) (string, error) {
	hooks, err := w.UsersHooks(ctx, g, usersCheckout)
	if err != nil {
		return "", err
	}
	hook := filepath.Join(hooks.Dir, "post-checkout")
	if _, err := exec.LookPath(hook); err != nil {
		return "", nil // Git too passes over a hook that is missing or not executable.
	}
	return hook, nil
}

// postCheckoutHook returns the call that `git worktree add` would make, or nil if there is no hook.
func (w *Worktree) postCheckoutHook(ctx context.Context, g git.Git, usersCheckout string) (*commonv1.Command, error) {
	hook, err := w.findPostCheckoutHook(ctx, g, usersCheckout)
	if hook == "" {
		return nil, err
	}
	head, err := g.Text(ctx, "rev-parse", "HEAD")
	noCommit := strings.Repeat("0", len(head))
	// Through a shell, a script with no #! line runs too, as it does under git.
	return &commonv1.Command{Line: commands.Join(hook, noCommit, head, "1")}, err
}

// run runs a command of the user's in the worktree, and returns the end of its output.
func (w *Worktree) run(ctx context.Context, p Preparation, command *commonv1.Command) ([]byte, error) {
	result, err := usercmd.Run(ctx, p.Procs, p.Op, usercmd.Spec{Command: command, Dir: w.Path, Env: p.Op.Env})
	if err == nil {
		err = result.Failure()
	}
	return clip.Tail(result.Output, 8<<10), err
}

// setupsOwn is the stamp of a directory that set-up has made, such as node_modules.
// It stays set-up's whatever goes into it.
const setupsOwn = "made by set-up"

// recordPrepared notes what is Recoup's own. copied are the ignored paths that came from the user's checkout.
func (w *Worktree) recordPrepared(ctx context.Context, g git.Git, copied []string) error {
	ignored, err := g.Ignored(ctx)
	if err != nil {
		return err
	}
	w.Prepared = map[string]string{}
	for _, name := range ignored {
		if strings.HasSuffix(name, "/") && !slices.Contains(copied, name) {
			w.Prepared[name] = setupsOwn
		} else {
			w.Prepared[name] = stamp(filepath.Join(w.Path, name))
		}
	}
	// A pattern such as "node_modules/" ignores a folder, and not a link to one.
	untracked, err := g.Untracked(ctx)
	w.SetupLinks = map[string]string{}
	for _, name := range untracked {
		if target, err := os.Readlink(filepath.Join(w.Path, name)); err == nil {
			w.SetupLinks[name] = target
		}
	}
	return err
}

// IntactSetupLinks returns the links that set-up made and that nobody has changed since.
func (w Worktree) IntactSetupLinks() (names []string) {
	for name, target := range w.SetupLinks {
		if now, _ := os.Readlink(filepath.Join(w.Path, name)); now == target {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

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
