package worktree

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/recoup/recoup/internal/host/git"
)

// adminDir returns where git keeps the worktree's HEAD, index and submodules, or "".
func (w Worktree) adminDir() string {
	entries, _ := os.ReadDir(filepath.Join(w.CommonDir, "worktrees")) // With no worktrees there is no such folder.
	for _, entry := range entries {
		dir := filepath.Join(w.CommonDir, "worktrees", entry.Name())
		if readPointer(filepath.Join(dir, "gitdir"), "") == filepath.Join(w.Path, ".git") {
			return dir
		}
	}
	return ""
}

// keptModules is where the submodules' repositories wait while there is no worktree.
func (w Worktree) keptModules() string {
	return filepath.Join(w.CommonDir, fmt.Sprintf("recoup-modules-%.8x", sha256.Sum256([]byte(w.Path))))
}

// unregister is for a worktree whose directory is gone. A prune would also drop the
// registrations of disks that are not mounted. The submodules' repositories are set
// aside first. For what else only the registration holds, see Rescue.
func (w Worktree) unregister(ctx context.Context, g git.Git) error {
	admin := w.adminDir()
	if admin == "" {
		return nil
	}
	if err := os.Rename(filepath.Join(admin, "modules"), w.keptModules()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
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

// moduleRepositories returns the repositories of the worktree's submodules, which git
// keeps with its registration, also after `git submodule deinit`.
func (w Worktree) moduleRepositories() (found []string) {
	tops := []string{w.keptModules()}
	if admin := w.adminDir(); admin != "" {
		tops = append(tops, filepath.Join(admin, "modules"))
	}
	for len(tops) > 0 {
		dir := tops[0]
		tops = tops[1:]
		if _, err := os.Stat(filepath.Join(dir, "HEAD")); err == nil {
			found = append(found, dir)
			tops = append(tops, filepath.Join(dir, "modules"))
			continue
		}
		entries, _ := os.ReadDir(dir) // Most worktrees have no such folder.
		for _, entry := range entries {
			tops = append(tops, filepath.Join(dir, entry.Name()))
		}
	}
	return found
}
