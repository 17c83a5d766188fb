package treecopy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// Files are made one at a time in a directory, so workers do best in different
// ones; but a huge directory must not be left to one of them.
const batchSize = 256

// Options change how Tree copies. Each may be nil. Their paths are relative to the
// top, which is ".", and have forward slashes.
type Options struct {
	// Skip leaves out a path, and all below it.
	Skip func(p string) bool
	// IsLeaf picks the directories that go to CopyLeaf whole, and are not entered.
	IsLeaf func(p string) bool
	// Supply may put the whole copy of a directory in its place, and reports whether it has.
	Supply func(p string) bool
	// CopyLeaf copies all that is not entered. It is called from many goroutines at once.
	// Without it, files and links are copied as they are, and anything else is an error.
	CopyLeaf func(ctx context.Context, leaf Leaf) error
	// MadeDir is told of each directory that was made, with the original's info.
	MadeDir func(p string, original fs.FileInfo)
	// Unreadable may return nil to go on without a directory that cannot be listed, or that goes meanwhile.
	// It too is called from many goroutines.
	Unreadable func(p string, err error) error
}

// Tree copies the directory that from leads to, with its modes and times, and
// follows no link inside it. If it fails, the caller removes what was made.
func Tree(ctx context.Context, from, to string, options Options) error {
	c := &copier{Options: options, from: from, to: to}
	if c.CopyLeaf == nil {
		c.CopyLeaf = c.copyAsItIs
	}
	c.workers, ctx = errgroup.WithContext(ctx)
	c.workers.SetLimit(min(2*runtime.GOMAXPROCS(0), 16))
	walkErr := c.copyDir(ctx, ".")
	if err := cmp.Or(c.workers.Wait(), walkErr); err != nil {
		return err
	}
	// Only now can a directory be made read-only, and keep its time.
	for _, dir := range slices.Backward(c.made) {
		err := errors.Join(
			os.Chtimes(dir.path, time.Time{}, dir.original.ModTime()),
			os.Chmod(dir.path, dir.original.Mode()))
		if err != nil {
			return err
		}
	}
	return nil
}

// copier makes one copy. One goroutine walks and makes the directories, and workers fill them.
type copier struct {
	Options
	from, to string
	workers  *errgroup.Group
	made     []madeDir
}

type madeDir struct {
	path     string
	original fs.FileInfo
}

func (c *copier) copyDir(ctx context.Context, dir string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	info, entries, err := c.list(dir)
	if err != nil {
		return c.unreadable(dir, err)
	}
	made := madeDir{path: filepath.Join(c.to, dir), original: info}
	if err := os.Mkdir(made.path, 0o700); err != nil {
		return err
	}
	c.made = append(c.made, made)
	if c.MadeDir != nil {
		c.MadeDir(dir, info)
	}

	var subdirs []string
	var leaves []fs.DirEntry
	for _, entry := range entries {
		switch p := path.Join(dir, entry.Name()); {
		case c.Skip != nil && c.Skip(p):
		case !entry.IsDir(), c.IsLeaf != nil && c.IsLeaf(p):
			leaves = append(leaves, entry)
		default:
			subdirs = append(subdirs, p)
		}
	}
	for batch := range slices.Chunk(leaves, batchSize) {
		c.workers.Go(func() error { return c.copyLeaves(ctx, dir, batch) })
	}
	for _, subdir := range subdirs {
		if c.Supply != nil && c.Supply(subdir) {
			continue
		}
		if err := c.copyDir(ctx, subdir); err != nil {
			return err
		}
	}
	return nil
}

func (c *copier) list(dir string) (fs.FileInfo, []fs.DirEntry, error) {
	stat := os.Lstat
	if dir == "." {
		stat = os.Stat
	}
	name := filepath.Join(c.from, dir)
	info, err := stat(name)
	if err != nil {
		return nil, nil, err
	}
	if !info.IsDir() {
		// It may have been replaced by a link since its parent was listed.
		return nil, nil, fmt.Errorf("the directory %s: %w", name, fs.ErrNotExist)
	}
	entries, err := os.ReadDir(name)
	return info, entries, err
}

func (c *copier) unreadable(dir string, err error) error {
	if c.Unreadable != nil && dir != "." {
		return c.Unreadable(dir, err)
	}
	return err
}
