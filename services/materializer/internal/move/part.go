package move

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/base/failpoint"
	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/base/rmtree"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/host/treecopy"
)

// part is one move of a journal.
type part struct {
	Move
	// ID names what the move puts on disk.
	ID    string       `json:"id"`
	Files []fileChange `json:"files,omitempty"`
}

// git works in the checkout if there is one, so that its HEAD's reflog has the move too.
func (p *part) git(g git.Git) git.Git {
	if p.Checkout == nil {
		return g.In(p.CommonDir).With("GIT_DIR=" + p.CommonDir)
	}
	return g.At(p.Checkout.Dir, p.Checkout.GitDir)
}

// stageDir is inside the checkout, since a rename cannot cross file systems.
func (p *part) stageDir() string { return filepath.Join(p.Checkout.Dir, ".recoup-move-"+p.ID) }

func (p *part) inGitDir(name string) string { return filepath.Join(p.Checkout.GitDir, name) }

// draft is the index that the checkout is to have.
func (p *part) draft() string { return p.inGitDir("recoup-move-" + p.ID + ".index") }

func (p *part) nextDraft() string { return p.draft() + ".next" }

func (p *part) onDraft(g git.Git) git.Git {
	return p.git(g).With("GIT_INDEX_FILE=" + p.draft()).WithoutHooks()
}

// prepare checks the move, and stages its index and its files. Nothing that git sees changes.
func (p *part) prepare(ctx context.Context, g git.Git) error {
	if p.Checkout == nil {
		return p.checkTip(ctx, g)
	}
	if err := p.lockIndex(ctx); err != nil {
		return err
	}
	if err := p.checkTip(ctx, g); err != nil {
		return err
	}
	files, err := p.git(g).DiffTrees(ctx, p.Checkout.Files.From, p.Checkout.Files.To)
	if err != nil {
		return err
	}
	entries := files
	if p.Checkout.Index != p.Checkout.Files {
		if entries, err = p.git(g).DiffTrees(ctx, p.Checkout.Index.From, p.Checkout.Index.To); err != nil {
			return err
		}
	}
	if err := p.makeStage(); err != nil {
		return err
	}
	// The copy keeps the index's time, by which git knows which entries to distrust.
	if err := treecopy.File(p.inGitDir("index"), p.draft()); err != nil {
		return err
	}
	if err := p.check(ctx, g, files, entries); err != nil {
		return err
	}
	if err := p.onDraft(g).SetInIndex(ctx, entries); err != nil {
		return err
	}
	return p.stageFiles(ctx, g)
}

func (p *part) makeStage() error {
	defer failpoint.Around("move: make the stage")()
	if err := os.Mkdir(p.stageDir(), 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(p.stageDir(), ".gitignore"), []byte("*\n"), 0o600)
}

func (p *part) checkTip(ctx context.Context, g git.Git) error {
	args, want := []string{"rev-parse", p.Ref, "--"}, p.From
	if p.Checkout != nil {
		args, want = []string{"rev-parse", p.Ref, "--symbolic-full-name", "HEAD", "--"}, p.From+"\n"+p.Ref
	}
	got, err := p.git(g).Text(ctx, args...)
	if err == nil && got != want+"\n--" {
		return ErrStale
	}
	return err
}

// moveBranch is a compare-and-swap. It can be repeated.
func (p *part) moveBranch(ctx context.Context, g git.Git) error {
	err := p.git(g).Run(ctx, "update-ref", "-m", p.Reason, p.Ref, p.To, p.From)
	if err == nil || p.hasMoved(ctx, g) {
		return nil
	}
	if errors.Is(p.checkTip(ctx, g), ErrStale) {
		return ErrStale
	}
	return err
}

func (p *part) hasMoved(ctx context.Context, g git.Git) bool {
	tip, _ := p.git(g).Text(ctx, "rev-parse", "--quiet", "--verify", p.Ref) // A branch that cannot be read has not moved.
	return tip == p.To
}

// resume takes the index's lock again if it was removed after a crash, as git advises. The
// checkout would else stay behind its branch, where the next commit undoes the move.
func (p *part) resume(ctx context.Context, g git.Git) error {
	if p.Checkout == nil {
		return nil
	}
	if _, err := os.Lstat(p.draft()); paths.IsMissing(err) {
		return nil // An earlier try got to the end.
	}
	if !p.holdsLock() {
		if err := p.lockIndex(ctx); err != nil {
			return err
		}
	}
	at, err := p.git(g).Text(ctx, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--")
	if err != nil {
		return err
	}
	if at != p.To+"\n"+p.Ref+"\n--" && at != p.From+"\n"+p.Ref+"\n--" {
		return os.Remove(p.draft()) // The checkout has gone on to another commit or branch, so leave it alone.
	}
	return p.redraft(ctx, g)
}

// redraft makes the draft anew from the present index, and keeps whatever has been staged there.
func (p *part) redraft(ctx context.Context, g git.Git) error {
	entries, err := p.git(g).DiffTrees(ctx, p.Checkout.Index.From, p.Checkout.Index.To)
	if err != nil {
		return err
	}
	// The draft is replaced and never removed, since its absence means that the move is made.
	if err := errors.Join(os.RemoveAll(p.nextDraft()), os.RemoveAll(p.draft()+".lock")); err != nil {
		return err
	}
	if err := treecopy.File(p.inGitDir("index"), p.nextDraft()); err != nil {
		return err
	}
	if err := os.Rename(p.nextDraft(), p.draft()); err != nil {
		return err
	}
	staged, err := p.staged(ctx, g, entries)
	if err != nil {
		return err
	}
	isStaged := make(map[string]bool, len(staged))
	for _, name := range staged {
		isStaged[name] = true
	}
	return p.onDraft(g).SetInIndex(ctx, slices.DeleteFunc(entries, func(c git.TreeChange) bool { return isStaged[c.Path] }))
}

// bringCheckout makes the files and the index follow the branch. It can be repeated.
func (p *part) bringCheckout(ctx context.Context, g git.Git) (leftBehind []string, _ error) {
	if p.Checkout == nil || !p.holdsLock() {
		return nil, nil // Whoever has removed the lock may have worked there since.
	}
	if _, err := os.Lstat(p.draft()); paths.IsMissing(err) {
		return nil, nil // An earlier try got to the end.
	}
	leftBehind = p.renameFiles()
	// Ignore the errors: the index is right without these steps.
	_ = os.RemoveAll(p.draft() + ".lock")
	_ = p.refresh(ctx, g)
	if _, err := os.Lstat(p.inGitDir("info/sparse-checkout")); err == nil {
		_ = p.onDraft(g).Run(ctx, "sparse-checkout", "reapply")
	}
	defer failpoint.Around("move: replace the index")()
	return leftBehind, os.Rename(p.draft(), p.inGitDir("index"))
}

func (p *part) cleanUp(ctx context.Context) error {
	if p.Checkout == nil {
		return nil
	}
	if err := rmtree.Remove(ctx, p.stageDir()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return errors.Join(os.RemoveAll(p.draft()), os.RemoveAll(p.draft()+".lock"), os.RemoveAll(p.nextDraft()), p.unlockIndex())
}

// clearRefLocks removes the locks of a killed `git update-ref`. The branch's holds the commit
// that git was about to put there, which proves whose it is.
func (p *part) clearRefLocks() error {
	branchLock := filepath.Join(p.CommonDir, p.Ref+".lock")
	if text, _ := os.ReadFile(branchLock); strings.TrimSpace(string(text)) != p.To {
		return nil
	}
	if p.Checkout != nil {
		if err := os.RemoveAll(p.inGitDir("HEAD.lock")); err != nil {
			return err
		}
	}
	return os.Remove(branchLock)
}
