// Package worktree gives a task a git worktree on a branch of its own, and tells
// what has become of it.
package worktree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/base/rmtree"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/services/materializer/internal/repository"
)

// Worktree is a checkout that Recoup has made, or is about to. Its fields are as
// they were then: Inspect says what it is now.
type Worktree struct {
	// CommonDir is the repository's .git directory.
	CommonDir  string `json:"common_dir"`
	Path       string `json:"path"`
	Branch     string `json:"branch"`
	BaseCommit string `json:"base_commit"`
	// Prepared has the ignored paths that Recoup put there, each with a stamp.
	Prepared map[string]string `json:"furnishings,omitempty"`
	// SetupLinks has the links that set-up made and git does not ignore, each with its target.
	SetupLinks map[string]string `json:"setup_links,omitempty"`
}

// in returns a Git that can never find a checkout of the user's instead.
func (w Worktree) in(g git.Git) git.Git { return g.At(w.Path, filepath.Join(w.Path, ".git")) }

func (w Worktree) hasRepository() bool {
	_, err := os.Stat(w.CommonDir)
	return !paths.IsMissing(err)
}

// Remove takes the worktree away with all that is in it, and keeps its branch. Its
// submodules' repositories stay too, unless it goes for good.
func (w Worktree) Remove(ctx context.Context, g git.Git, forGood bool) error {
	if err := rmtree.Remove(ctx, w.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if !w.hasRepository() {
		return nil
	}
	return repository.At(g, w.CommonDir).Locked(ctx, func(g git.Git) error {
		if err := w.unregister(ctx, g); err != nil || !forGood {
			return err
		}
		return rmtree.Remove(ctx, w.keptModules())
	})
}
