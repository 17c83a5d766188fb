package worktree

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/git"
)

// adminDir returns where git keeps the worktree's HEAD, index and submodules, or "".
func (w Worktree) adminDir() string {
	entries, _ := os.ReadDir(filepath.Join(w.CommonDir, "worktrees")) // With no worktrees there is no such folder.
	for _, entry := range entries {
		dir := filepath.Join(w.CommonDir, "worktrees", entry.Name())
		text, _ := os.ReadFile(filepath.Join(dir, "gitdir"))
		link := filepath.FromSlash(strings.TrimSpace(string(text)))
		if want := filepath.Join(w.Path, ".git"); link == want || filepath.Join(dir, link) == want {
			return dir
		}
	}
	return ""
}

// holder returns the checkout that has the branch, or "".
func (w Worktree) holder(ctx context.Context, g git.Git) string {
	list, _ := g.Text(ctx, "worktree", "list", "--porcelain")
	for block := range strings.SplitSeq(list, "\n\n") {
		if lines := strings.Split(block, "\n"); slices.Contains(lines, "branch "+w.ref()) {
			return strings.TrimPrefix(lines[0], "worktree ")
		}
	}
	return ""
}

// keptModules is where the submodules' repositories wait while there is no worktree.
func (w Worktree) keptModules() string {
	return filepath.Join(w.CommonDir, fmt.Sprintf("recoup-modules-%.8x", sha256.Sum256([]byte(w.Path))))
}

// unregister is for a worktree whose directory is gone. A prune would also drop the
// registrations of disks that are not mounted. Commits that only the registration
// holds, in a submodule or on a detached HEAD, are first put where they will last.
func (w Worktree) unregister(ctx context.Context, g git.Git) error {
	admin := w.adminDir()
	if admin == "" {
		return nil
	}
	if err := os.Rename(filepath.Join(admin, "modules"), w.keptModules()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	head := "worktrees/" + filepath.Base(admin) + "/HEAD"
	if adrift, _ := g.Text(ctx, "rev-list", "-1", head, "--not", "--branches", "--tags", "--remotes", w.BaseCommit); adrift != "" {
		if err := g.Run(ctx, "update-ref", fmt.Sprintf("%s-rescued-%.8s", w.ref(), adrift), adrift); err != nil {
			return err
		}
	}
	return g.Run(ctx, "worktree", "remove", "--force", "--force", "--", w.Path)
}

// restoreModules gives a new registration what the last one had.
func (w Worktree) restoreModules() error {
	if err := os.Rename(w.keptModules(), filepath.Join(w.adminDir(), "modules")); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// HasModules reports whether submodules' repositories have outlived the worktree's directory.
func (w Worktree) HasModules() bool {
	_, keptErr := os.Stat(w.keptModules())
	_, err := os.Stat(filepath.Join(w.adminDir(), "modules"))
	return keptErr == nil || err == nil && w.adminDir() != ""
}
