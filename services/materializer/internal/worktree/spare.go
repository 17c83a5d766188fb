package worktree

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/recoup/recoup/internal/base/rmtree"
	"github.com/recoup/recoup/internal/host/fingerprint"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
	"github.com/recoup/recoup/services/materializer/internal/repository"
)

// Spare is what a worktree that was made ahead of its task went by, and how it was left.
type Spare struct {
	inputs spareInputs
	// state is zero until the spare is sealed.
	state fingerprint.Sum
}

type spareInputs struct {
	// checkout has what decides how git writes files, and preparation what Prepare goes by.
	checkout, preparation fingerprint.Sum
	// runsCommands is set if there is a hook or a set-up.
	runsCommands bool
}

// Fit says how much of a spare a task can use.
type Fit int

// The fits, from worst to best.
const (
	Unfit Fit = iota
	// NeedsPreparing means that the files can stay, once Reset has brought them to the commit.
	NeedsPreparing
	Fits
)

// PrepareSpare is Prepare for a worktree that has no branch. Seal must follow.
func (w *Worktree) PrepareSpare(ctx context.Context, p Preparation) (spare Spare, err error) {
	// Read first, so that an input which changes during the set-up counts as changed.
	if spare.inputs, err = w.readInputs(ctx, p); err != nil {
		return spare, err
	}
	p.isStrict = true
	if err := w.Prepare(ctx, p); err != nil {
		return spare, err
	}
	head, err := w.in(p.Repo.Git()).Text(ctx, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD")
	if err == nil && head != w.BaseCommit+"\nHEAD" {
		err = apierr.Fault(apierr.SetupFailed, nil, "the set-up commits or switches branches, so it cannot be done ahead of its task")
	}
	return spare, err
}

// Seal returns the spare with the worktree's present state, which is the one that a task must find.
func (w Worktree) Seal(ctx context.Context, g git.Git, spare Spare) (_ Spare, err error) {
	// Git reads every file that is of the same second as the index. A later index saves the task that.
	select {
	case <-time.After(time.Until(time.Now().Truncate(time.Second).Add(time.Second + 20*time.Millisecond))):
	case <-ctx.Done():
	}
	g = w.in(g).WithoutHooks()
	if err := g.Run(ctx, "update-index", "-q", "--refresh", "--force-write-index"); err != nil {
		return spare, err
	}
	spare.state, err = w.readState(ctx, g)
	return spare, err
}

// readState returns the fingerprint of HEAD, and of all that the worktree has besides its commit.
func (w Worktree) readState(ctx context.Context, g git.Git) (fingerprint.Sum, error) {
	entries, err := g.Paths(ctx, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal", "--ignored=matching")
	sum := fingerprint.New()
	sum.Text(entries...)
	for _, entry := range entries {
		sum.Files(filepath.Join(w.Path, entry[len("XY "):]))
	}
	sum.Files(filepath.Join(w.adminDir(), "HEAD"))
	return sum.Sum(), err
}

func (w Worktree) readInputs(ctx context.Context, p Preparation) (inputs spareInputs, err error) {
	if inputs.checkout, err = w.checkoutInputs(ctx, p); err != nil {
		return inputs, err
	}
	included, err := includedFiles(ctx, p.Repo)
	if err != nil {
		return inputs, err
	}
	hook, err := w.findPostCheckoutHook(ctx, p.Repo.Git(), p.UsersCheckout)
	if err != nil {
		return inputs, err
	}
	sum := fingerprint.New()
	for _, name := range included {
		sum.Files(filepath.Join(p.Repo.Checkout, name))
	}
	if inputs.runsCommands = hook != "" || p.Setup != nil; inputs.runsCommands {
		err = addCommandInputs(ctx, sum, p, hook)
	}
	inputs.preparation = sum.Sum()
	return inputs, err
}

func (w Worktree) checkoutInputs(ctx context.Context, p Preparation) (fingerprint.Sum, error) {
	// The user's own, since a new worktree inherits their sparse checkout.
	g, env := p.Repo.Git(), p.Op.Env
	settings, err := g.Lookup(ctx, "config", "--get-regexp", `^(core|filter|index|lfs|submodule|extensions)\.`)
	sum := fingerprint.New()
	sum.Text(settings, env.Umask().String(), env.Get("GIT_LFS_SKIP_SMUDGE"))
	sum.Files(filepath.Join(w.CommonDir, "info", "attributes"), filepath.Join(w.CommonDir, "git-crypt", "keys"))
	sum.Files(filepath.Join(cmp.Or(env.Get("XDG_CONFIG_HOME"), filepath.Join(env.Get("HOME"), ".config")), "git", "attributes"))
	// Git is asked for these two files only where they are in use, since a task waits for the answers.
	if strings.Contains(settings, "core.attributesfile ") {
		path, lookupErr := g.Text(ctx, "config", "--type=path", "--get", "core.attributesFile")
		sum.Files(path)
		err = errors.Join(err, lookupErr)
	}
	if strings.Contains(settings, "core.sparsecheckout ") {
		path, lookupErr := g.Text(ctx, "rev-parse", "--path-format=absolute", "--git-path", "info/sparse-checkout")
		sum.Files(path)
		err = errors.Join(err, lookupErr)
	}
	return sum.Sum(), err
}

// addCommandInputs adds what a hook or a set-up is likely to read, outside the commit.
func addCommandInputs(ctx context.Context, sum fingerprint.Builder, p Preparation, hook string) error {
	sum.Variables(p.Op.TaskEnv)
	sum.Command(commands.Line(p.Setup), p.Op.Env)
	if hook != "" {
		// Husky's hooks only call the file of their name in the folder above.
		sum.Files(hook, filepath.Join(filepath.Dir(hook), "..", filepath.Base(hook)))
	}
	// Many copy these from the user's checkout, by a path that they work out, or take a version from the tags.
	sum.Matches(p.UsersCheckout, ".env*")
	tags, err := p.Repo.Git().Text(ctx, "for-each-ref", "refs/tags")
	sum.Text(tags)
	return err
}

// FitFor compares a spare with the worktree that a task would get at a commit. One that git cannot read is unfit.
func (w Worktree) FitFor(ctx context.Context, p Preparation, spare Spare, commit string) Fit {
	g := w.in(p.Repo.Git()).WithoutHooks()
	var now Spare
	var both errgroup.Group
	both.Go(func() (err error) {
		now.state, err = w.readState(ctx, g)
		return err
	})
	both.Go(func() (err error) {
		now.inputs, err = w.readInputs(ctx, p)
		return err
	})
	switch {
	case both.Wait() != nil, now.state != spare.state, now.inputs.checkout != spare.inputs.checkout:
		return Unfit
	// Nothing says which of the project's files a set-up reads, so any other commit counts.
	case commit == w.BaseCommit && now.inputs == spare.inputs:
		return Fits
	case spare.inputs.runsCommands:
		return Unfit // Only a fresh worktree is sure to have nothing left of what they did.
	case w.hasSubmodules():
		return Unfit // Reset does not reach into them.
	case g.Run(ctx, "diff-tree", "-r", "--quiet", w.BaseCommit, commit, "--", "*.gitattributes") != nil:
		return Unfit // Files that stay would have been written by other rules.
	}
	return NeedsPreparing
}

// Reset makes a spare in which no set-up has run a fresh checkout of a commit.
func (w Worktree) Reset(ctx context.Context, g git.Git, commit string) error {
	g = w.in(g).WithoutHooks()
	// `git clean` would enter a mount.
	others, err := g.Paths(ctx, "ls-files", "-z", "--others", "--directory")
	for _, name := range others {
		err = errors.Join(err, rmtree.Remove(ctx, filepath.Join(w.Path, name)))
	}
	if err != nil {
		return err
	}
	if err := g.Run(ctx, "read-tree", "--reset", "-u", "--no-recurse-submodules", commit); err != nil {
		return err
	}
	return g.Run(ctx, "update-ref", "--no-deref", "HEAD", commit)
}

// AttachBranch makes the branch, and puts a spare that is at its commit on it.
func (w Worktree) AttachBranch(ctx context.Context, g git.Git) error {
	return repository.At(g, w.CommonDir).Locked(ctx, func(locked git.Git) error {
		if err := w.makeBranch(ctx, locked, w.BaseCommit); err != nil {
			return err
		}
		return w.in(g).Run(ctx, "symbolic-ref", "HEAD", "refs/heads/"+w.Branch)
	})
}
