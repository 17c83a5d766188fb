package scratch

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/host/treecopy"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/services/executor/internal/gitstate"
	"github.com/recoup/recoup/services/executor/internal/repoint"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// copier makes one scratch copy, and records its baseline and its manifest.
type copier struct {
	git      git.Git
	state    *gitstate.State
	leftOut  tree.Set
	cutLinks bool
	// maxOrigins bounds the manifest.
	maxOrigins int

	mu                    sync.Mutex
	base                  *baseline
	manifest              manifest
	unreadable, unguarded []string
	standInBytes          int64
}

func newCopier(g git.Git, state *gitstate.State, root string, tooLarge []string) *copier {
	c := &copier{git: g, state: state, leftOut: maps.Clone(state.Excluded), base: &baseline{
		Move:      repoint.Move{From: state.Root, To: root},
		Parts:     state.Parts,
		Paths:     map[string]copied{},
		Unwatched: maps.Clone(state.Ignored),
		Tracked:   tree.Set{},
		Loose:     state.Loose,
		StandIns:  map[string]standIn{},
	}}
	c.manifest = manifest{liveRoot: state.Root, began: time.Now(), origins: map[tree.Stamp]origin{}}
	maps.Copy(c.base.Unwatched, state.Excluded)
	for _, p := range tooLarge {
		c.leftOut[p] = true
	}
	for p, tracked := range state.Loose {
		if tracked {
			c.base.Tracked[p] = true
			c.base.Tracked.AddParents(p)
		}
	}
	return c
}

func (c *copier) live(p string) string { return filepath.Join(c.base.Move.From, p) }
func (c *copier) copy(p string) string { return filepath.Join(c.base.Move.To, p) }

// run makes the copy. It takes what it can from a used one, which may be nil.
func (c *copier) run(ctx context.Context, used *usedCopy) error {
	options := treecopy.Options{
		Skip:     func(p string) bool { return c.leftOut[p] },
		IsLeaf:   func(p string) bool { return tree.IsGit(path.Base(p)) },
		CopyLeaf: c.copyLeaf,
		MadeDir: func(p string, live fs.FileInfo) {
			c.record(p, p != "." && c.isWatched(p), copied{Live: tree.Describe(live)})
		},
		Unreadable: c.skipUnreadable,
	}
	if used != nil && !used.isHeld() {
		r, err := newReuser(ctx, c, used)
		if err != nil {
			return err
		}
		options.Supply = r.move
	}
	err := treecopy.Tree(ctx, c.base.Move.From, c.base.Move.To, options)
	slices.Sort(c.unreadable)
	return err
}

// isWatched reports whether a path goes into the baseline.
func (c *copier) isWatched(p string) bool { return !c.state.Ignored.Covers(p) }

func (c *copier) copyLeaf(ctx context.Context, leaf treecopy.Leaf) error {
	p := leaf.Path
	switch {
	case leaf.Name() == ".git":
		return c.copyRepository(ctx, path.Dir(p))
	case tree.IsGit(leaf.Name()):
		return nil
	case leaf.Type().IsRegular():
		return c.copyFile(leaf, c.isWatched(p))
	case leaf.Type()&fs.ModeSymlink != 0:
		return c.copyLink(ctx, p, c.isWatched(p))
	case leaf.Type()&fs.ModeIrregular != 0:
		// That is how Go shows a junction on Windows. Without it, a gate would find the live packages, or none.
		return apierr.Fault(apierr.Generic, nil,
			"%s is a junction or the like, which Recoup cannot copy, so a fix could not be tried apart from your files; make it a symbolic link, or work in WSL", c.live(p))
	}
	return nil
}

func (c *copier) record(p string, watched bool, made copied) {
	if watched {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.base.Paths[p] = made
	}
}

// skipUnreadable forgives a path that has just been deleted, or that may not be read,
// such as the data directory of a container's database.
func (c *copier) skipUnreadable(p string, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case errors.Is(err, fs.ErrPermission):
		c.mu.Lock()
		defer c.mu.Unlock()
		c.unreadable = append(c.unreadable, p)
		c.base.Unwatched[p] = true
		return nil
	}
	return err
}
