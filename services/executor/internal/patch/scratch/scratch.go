// Package scratch makes copies of a tree for fixers to work in, and finds what
// they changed there. A copy guards against accidents; it is not a sandbox.
package scratch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"time"
	"unicode/utf8"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/services/executor/internal/gitstate"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
	"github.com/recoup/recoup/services/executor/internal/store/trash"
)

// Limits bound what is copied, captured and kept.
type Limits struct {
	// IgnoredBytes is how much of the ignored files is copied.
	IgnoredBytes int64
	// ChangedBytes counts each changed file by the larger of its two sizes.
	ChangedBytes int64
	ChangedFiles int
	Keep         KeepLimits
}

// Store keeps scratch copies. Calls for one id must not overlap.
type Store struct {
	dir       string
	baselines baselineStore
	blobs     *blob.Store
	gitReader *gitstate.Reader
	keeper    *keeper
	limits    Limits
}

// Open returns the store in dir, which must be a canonical path.
func Open(dir string, blobs *blob.Store, gitReader *gitstate.Reader, bin *trash.Bin, limits Limits) (_ *Store, err error) {
	s := &Store{dir: filepath.Join(dir, "scratch"), blobs: blobs, gitReader: gitReader, limits: limits}
	if s.baselines, err = openBaselines(filepath.Join(dir, "baselines")); err != nil {
		return nil, err
	}
	if s.keeper, err = openKeeper(filepath.Join(dir, "kept"), bin, limits.Keep); err != nil {
		return nil, err
	}
	return s, errors.Join(os.MkdirAll(s.dir, 0o700), s.stopGitSearch())
}

// Close removes the used copies.
func (s *Store) Close() { s.keeper.close() }

// stopGitSearch stops git's search for a repository above the copies, if it would find
// one. `git reset --hard` in a copy with no .git would else act on that.
func (s *Store) stopGitSearch() error {
	gitFile := filepath.Join(s.dir, ".git")
	if _, found := gitstate.NearestGit(filepath.Dir(s.dir)); !found {
		return os.RemoveAll(gitFile)
	}
	return os.WriteFile(gitFile, []byte("gitdir: no-repository\n"), 0o600)
}

// Copy is a new scratch copy.
type Copy struct {
	Root string
	// TooLarge are the ignored paths that did not fit, and Unreadable the paths
	// that may not be read. Both were left out.
	TooLarge, Unreadable []string
	// Unguarded are the links out of the tree whose targets could not be copied.
	Unguarded []string
	// TopLinks are the links at the top of the tree whose targets were copied.
	TopLinks []string
}

// Create copies the tree at liveRoot, in place of any copy that has the id. With
// cutLinks, a link whose target cannot be copied leads nowhere.
func (s *Store) Create(ctx context.Context, g git.Git, id, liveRoot string, cutLinks bool) (Copy, error) {
	state, err := s.gitReader.Tree(ctx, g, liveRoot)
	if err != nil {
		return Copy{}, err
	}
	if err := errors.Join(s.Remove(id), s.stopGitSearch()); err != nil {
		return Copy{}, err
	}
	made, err := s.create(ctx, g, id, state, cutLinks)
	if err != nil {
		return Copy{}, errors.Join(err, s.Remove(id))
	}
	return made, nil
}

func (s *Store) create(ctx context.Context, g git.Git, id string, state *gitstate.State, cutLinks bool) (Copy, error) {
	home := filepath.Join(s.dir, id)
	if err := os.Mkdir(home, 0o700); err != nil {
		return Copy{}, err
	}
	tooLarge, err := overBudget(ctx, state, s.limits.IgnoredBytes)
	if err != nil {
		return Copy{}, err
	}
	c := newCopier(g, state, rootIn(home, state.Root), tooLarge)
	c.cutLinks = cutLinks
	c.maxOrigins = s.limits.Keep.Files

	// This runs beside the copying, since it takes a while among many processes.
	mapped := make(chan map[uint64]bool, 1)
	go func() { mapped <- mappedInodes() }()

	used := s.keeper.claim(state.Root)
	defer s.keeper.discard(used)
	if err := c.run(ctx, used); err != nil {
		return Copy{}, fmt.Errorf("copying %s: %w", state.Root, err)
	}
	if err := c.distrustRecent(home); err != nil {
		return Copy{}, err
	}
	made := Copy{Root: c.base.Move.To, TooLarge: tooLarge, Unreadable: c.unreadable, Unguarded: c.unguarded}
	for p := range c.base.StandIns {
		if path.Dir(p) == "." && utf8.ValidString(p) {
			made.TopLinks = append(made.TopLinks, p)
		}
	}
	if err := s.baselines.Save(id, c.base); err != nil {
		return Copy{}, err
	}
	if canTellIfHeld {
		c.manifest.distrustMapped(<-mapped)
		s.keeper.remember(id, c.manifest)
	}
	return made, nil
}

// rootIn returns the root of a copy in its folder. It has the live tree's name, which some tools go by.
func rootIn(home, liveRoot string) string { return filepath.Join(home, filepath.Base(liveRoot)) }

// Remove takes a copy away, if there is one. It may be kept for the next copy of its tree.
func (s *Store) Remove(id string) error {
	// A baseline without its copy would read as a fixer's deleting everything.
	if err := s.baselines.Remove(id); err != nil {
		return err
	}
	return s.keeper.keepOrDiscard(id, filepath.Join(s.dir, id))
}

// DropUsed throws away the used copy of a tree, if one is kept.
func (s *Store) DropUsed(liveRoot string) { s.keeper.discard(s.keeper.claim(liveRoot)) }

// Sweep removes the copies that were made before cutoff.
func (s *Store) Sweep(cutoff time.Time) error {
	entries, err := os.ReadDir(s.dir)
	for _, entry := range entries {
		if info, statErr := entry.Info(); statErr == nil && info.IsDir() && info.ModTime().Before(cutoff) {
			s.keeper.forget(entry.Name())
			err = errors.Join(err, s.Remove(entry.Name()))
		}
	}
	return err
}
