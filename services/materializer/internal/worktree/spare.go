package worktree

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/recoup/recoup/internal/host/fingerprint"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
	"github.com/recoup/recoup/services/materializer/internal/repository"
)

// Spare is what a worktree that was made ahead of its task went by, and how it was left.
type Spare struct {
	inputs spareInputs
	status string
}

type spareInputs struct {
	// checkout has what decides how git writes files, and preparation what Prepare goes by.
	checkout, preparation fingerprint.Sum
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

// PrepareSpare is Prepare for a worktree that has no branch.
func (w *Worktree) PrepareSpare(ctx context.Context, p Preparation) (spare Spare, err error) {
	// Read first, so that an input which changes during the set-up counts as changed.
	if spare.inputs, err = w.readInputs(ctx, p); err != nil {
		return spare, err
	}
	if err := w.Prepare(ctx, p); err != nil {
		return spare, err
	}
	// Git reads every file that is of the same second as the index. A later index spares the task that.
	select {
	case <-time.After(time.Until(time.Now().Truncate(time.Second).Add(time.Second + 20*time.Millisecond))):
	case <-ctx.Done():
	}
	g := w.in(p.Repo.Git()).WithoutHooks()
	if err := g.Run(ctx, "update-index", "-q", "--refresh", "--force-write-index"); err != nil {
		return spare, err
	}
	spare.status, err = status(ctx, g)
	if err == nil && !strings.HasPrefix(spare.status, "# branch.oid "+w.BaseCommit+"\n# branch.head (detached)") {
		err = apierr.Fault(apierr.SetupFailed, nil, "the set-up commits or switches branches, so it cannot be done ahead of its task")
	}
	return spare, err
}

func status(ctx context.Context, g git.Git) (string, error) {
	return g.Text(ctx, "status", "--porcelain=v2", "--branch", "--untracked-files=normal")
}

func (w Worktree) readInputs(ctx context.Context, p Preparation) (spareInputs, error) {
	checkout, checkoutErr := w.checkoutInputs(ctx, p)
	preparation, preparationErr := w.preparationInputs(ctx, p)
	return spareInputs{checkout: checkout, preparation: preparation}, errors.Join(checkoutErr, preparationErr)
}

func (w Worktree) checkoutInputs(ctx context.Context, p Preparation) (fingerprint.Sum, error) {
	// The user's own, since a new worktree inherits their sparse checkout.
	g := p.Repo.Git()
	settings, err := g.Lookup(ctx, "config", "--get-regexp", `^(core|filter|index|lfs|submodule|extensions)\.`)
	sparse, sparseErr := g.Text(ctx, "rev-parse", "--path-format=absolute", "--git-path", "info/sparse-checkout")
	sum := fingerprint.New()
	sum.Text(settings, p.Op.Env.Umask().String(), p.Op.Env.Get("GIT_LFS_SKIP_SMUDGE"))
	sum.Files(sparse, filepath.Join(w.CommonDir, "info", "attributes"), filepath.Join(w.CommonDir, "git-crypt", "keys"))
	return sum.Sum(), errors.Join(err, sparseErr)
}

func (w Worktree) preparationInputs(ctx context.Context, p Preparation) (fingerprint.Sum, error) {
	sum := fingerprint.New()
	included, _, err := includedFiles(ctx, p.Repo)
	if err != nil {
		return sum.Sum(), err
	}
	for _, name := range included {
		sum.Files(filepath.Join(p.Repo.Checkout, name))
	}
	hook, err := w.findPostCheckoutHook(ctx, p.Repo.Git(), p.UsersCheckout)
	if hook != "" {
		// Husky's hooks only call the file of their name in the folder above.
		sum.Files(hook, filepath.Join(filepath.Dir(hook), "..", filepath.Base(hook)))
	}
	if p.Setup != nil {
		sum.Command(commands.Line(p.Setup), p.Op.Env)
	}
	if hook != "" || p.Setup != nil {
		sum.Variables(p.Op.TaskEnv)
	}
	return sum.Sum(), err
}

// FitFor compares a spare with the worktree that a task would get at a commit. One that git cannot read is unfit.
func (w Worktree) FitFor(ctx context.Context, p Preparation, spare Spare, commit string) Fit {
	g := w.in(p.Repo.Git()).WithoutHooks()
	var now Spare
	var both errgroup.Group
	both.Go(func() (err error) {
		now.status, err = status(ctx, g)
		return err
	})
	both.Go(func() (err error) {
		now.inputs, err = w.readInputs(ctx, p)
		return err
	})
	switch {
	case both.Wait() != nil, now.status != spare.status, now.inputs.checkout != spare.inputs.checkout:
		return Unfit
	// Nothing says which of the project's files a set-up reads, so any other commit counts.
	case commit == w.BaseCommit && now.inputs.preparation == spare.inputs.preparation && w.hasAllPrepared():
		return Fits
	case w.has(".gitmodules"):
		return Unfit // Reset does not reach into submodules.
	case g.Run(ctx, "diff-tree", "-r", "--quiet", w.BaseCommit, commit, "--", "*.gitattributes") != nil:
		return Unfit // Files that stay would have been written by other rules.
	}
	return NeedsPreparing
}

func (w Worktree) has(name string) bool {
	_, err := os.Lstat(filepath.Join(w.Path, name))
	return err == nil
}

func (w Worktree) hasAllPrepared() bool {
	for name := range w.Prepared {
		if !w.has(name) {
			return false
		}
	}
	return true
}

// Reset makes a spare a fresh checkout of a commit, with nothing left of its set-up.
func (w Worktree) Reset(ctx context.Context, g git.Git, commit string) error {
	g = w.in(g).WithoutHooks()
	if err := g.Run(ctx, "clean", "-ffdxq"); err != nil {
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
