package tree

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/recoup/recoup/services/executor/internal/store/blob"
)

// Root is an open tree. Where os.Root follows the links that stay inside it,
// the methods added here follow none.
type Root struct {
	*os.Root
}

// Open opens the tree at dir.
func Open(dir string) (Root, error) {
	root, err := os.OpenRoot(dir)
	return Root{root}, err
}

// Obstacle returns the first of p's parents that is not a directory, and what
// it is instead. With none, it returns "" and Dir.
func (r Root) Obstacle(p string) (string, Kind, error) {
	for parent := range Parents(p) {
		info, err := r.Lstat(parent)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return parent, Absent, nil
		case err != nil:
			return "", Absent, err
		case !info.IsDir():
			return parent, Describe(info).Kind, nil
		}
	}
	return "", Dir, nil
}

// Look returns what is at p. What lies behind a link is absent.
func (r Root) Look(p string) (Entry, error) { return r.Read(p, blob.Hash) }

// Read is Look, with a file's bytes going to consume.
func (r Root) Read(p string, consume blob.Consumer) (Entry, error) {
	if _, kind, err := r.Obstacle(p); err != nil || kind != Dir {
		return Entry{}, err
	}
	info, err := r.Lstat(p)
	if errors.Is(err, fs.ErrNotExist) {
		return Entry{}, nil
	} else if err != nil {
		return Entry{}, err
	}
	e := Describe(info)
	if e.Kind == Link {
		e.Target, err = r.Readlink(p)
	}
	if e.Kind != File {
		return e, err
	}
	f, err := r.OpenFile(p, ReadFlags, 0)
	if err != nil {
		return Entry{}, err
	}
	defer f.Close()
	if info, err = f.Stat(); err != nil {
		return Entry{}, err
	}
	if e = Describe(info); e.Kind != File {
		return Entry{}, fmt.Errorf("%q was replaced while it was being read; try again", p)
	}
	e.Sum, e.Size, err = consume(f)
	return e, err
}

// Names lists a directory.
func (r Root) Names(dir string) ([]string, error) {
	f, err := r.OpenFile(dir, ReadFlags, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Readdirnames(0)
}
