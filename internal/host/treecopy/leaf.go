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
)

// Leaf is an entry of a tree that is not entered. It is valid until CopyLeaf returns.
type Leaf struct {
	fs.DirEntry
	// Path is relative to the top of the tree.
	Path string

	from, to directory
}

// Open opens the leaf, if it is a regular file.
func (l Leaf) Open() (*Source, error) { return openIn(l.from, l.Name()) }

// Create is Source.CopyTo, to the leaf's place in the copy.
func (l Leaf) Create(src *Source, fill Fill) (fs.FileInfo, error) {
	return src.copyInto(l.to, l.Name(), fill)
}

func (c *copier) copyLeaves(ctx context.Context, dir string, entries []fs.DirEntry) error {
	from, err := openDirectory(filepath.Join(c.from, dir))
	if errors.Is(err, fs.ErrNotExist) {
		return c.unreadable(dir, err) // It has been deleted since it was listed.
	} else if err != nil {
		return err
	}
	defer from.close()
	to, err := openDirectory(filepath.Join(c.to, dir))
	if err != nil {
		return err
	}
	defer to.close()

	for _, entry := range entries {
		leaf := Leaf{DirEntry: entry, Path: path.Join(dir, entry.Name()), from: from, to: to}
		if err := cmp.Or(c.CopyLeaf(ctx, leaf), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (c *copier) copyAsItIs(_ context.Context, leaf Leaf) error {
	from, to := filepath.Join(c.from, leaf.Path), filepath.Join(c.to, leaf.Path)
	switch leaf.Type() {
	case 0:
		return File(from, to)
	case fs.ModeSymlink:
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	}
	return fmt.Errorf("%s: %w", from, ErrNotRegular)
}
