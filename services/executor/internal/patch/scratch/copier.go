package scratch

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/services/executor/internal/patch/survey"
	"github.com/recoup/recoup/services/executor/internal/patch/tree"
	"github.com/recoup/recoup/services/executor/internal/repoint"
)

// Files are made one at a time in a directory, so workers do best in different
// ones; but a huge directory must not be left to one of them.
const batchSize = 256

// copier makes one copy. One goroutine walks and makes the directories, and
// workers fill them.
type copier struct {
	git      git.Git
	survey   *survey.Survey
	leftOut  tree.Set
	cutLinks bool
	workers  *errgroup.Group
	dirs     []madeDir

	mu                    sync.Mutex
	base                  *baseline
	unreadable, unguarded []string
	standInBytes          int64
}

type madeDir struct {
	path string
	live fs.FileInfo
}

func newCopier(g git.Git, sv *survey.Survey, root string, tooLarge []string) *copier {
	c := &copier{git: g, survey: sv, leftOut: maps.Clone(sv.Excluded), base: &baseline{
		Move:      repoint.Move{From: sv.Root, To: root},
		Parts:     sv.Parts,
		Paths:     map[string]copied{},
		Unwatched: maps.Clone(sv.Ignored),
		Tracked:   tree.Set{},
		Loose:     sv.Loose,
		StandIns:  map[string]standIn{},
	}}
	maps.Copy(c.base.Unwatched, sv.Excluded)
	for _, p := range tooLarge {
		c.leftOut[p] = true
	}
	for p, tracked := range sv.Loose {
		if tracked {
			c.base.Tracked[p] = true
			c.base.Tracked.AddParents(p)
		}
	}
	return c
}

func (c *copier) live(p string) string { return filepath.Join(c.base.Move.From, p) }
func (c *copier) copy(p string) string { return filepath.Join(c.base.Move.To, p) }

func (c *copier) run(ctx context.Context) error {
	c.workers, ctx = errgroup.WithContext(ctx)
	c.workers.SetLimit(min(2*runtime.GOMAXPROCS(0), 16))
	walkErr := c.copyDir(ctx, ".", true)
	if err := cmp.Or(c.workers.Wait(), walkErr); err != nil {
		return err
	}
	// Only now can a directory be made read-only, and keep its time.
	for _, dir := range slices.Backward(c.dirs) {
		if err := errors.Join(os.Chtimes(c.copy(dir.path), time.Time{}, dir.live.ModTime()), os.Chmod(c.copy(dir.path), dir.live.Mode())); err != nil {
			return err
		}
	}
	slices.Sort(c.unreadable)
	return nil
}

// copyDir copies a directory. What is watched goes into the baseline.
func (c *copier) copyDir(ctx context.Context, dir string, watched bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	info, err := os.Lstat(c.live(dir))
	if err != nil {
		return c.passOver(dir, err)
	}
	entries, err := os.ReadDir(c.live(dir))
	if err != nil {
		return c.passOver(dir, err)
	}
	if err := os.Mkdir(c.copy(dir), 0o700); err != nil {
		return err
	}
	c.dirs = append(c.dirs, madeDir{dir, info})
	c.record(dir, watched && dir != ".", copied{Live: tree.Describe(info)})

	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return c.leftOut[path.Join(dir, e.Name())] })
	for batch := range slices.Chunk(entries, batchSize) {
		c.workers.Go(func() error { return c.copyLeaves(ctx, dir, batch, watched) })
	}
	for _, entry := range entries {
		if p := path.Join(dir, entry.Name()); entry.IsDir() && !tree.IsGit(entry.Name()) {
			if err := c.copyDir(ctx, p, watched && !c.survey.Ignored[p]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *copier) copyLeaves(ctx context.Context, dir string, entries []fs.DirEntry, dirWatched bool) error {
	for _, entry := range entries {
		p := path.Join(dir, entry.Name())
		watched := dirWatched && !c.survey.Ignored[p]
		var err error
		switch {
		case entry.Name() == ".git":
			err = c.copyRepository(ctx, dir)
		case tree.IsGit(entry.Name()):
		case entry.Type().IsRegular():
			err = c.copyFile(p, watched)
		case entry.Type()&fs.ModeSymlink != 0:
			err = c.copyLink(ctx, p, watched)
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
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

// passOver forgives a path that has just been deleted, or that may not be read,
// such as the data directory of a container's database.
func (c *copier) passOver(p string, err error) error {
	switch {
	case p == ".":
		return err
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
