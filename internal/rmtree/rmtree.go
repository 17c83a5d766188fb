// Package rmtree removes directories that Recoup has made.
package rmtree

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Remove is os.RemoveAll, except that it can be stopped and gets into read-only
// directories, such as those of Go's module cache.
func Remove(ctx context.Context, path string) error {
	parent, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer parent.Close()
	return In(ctx, parent, filepath.Base(path))
}

// In removes an entry of an open directory. A link is removed and never followed,
// and nothing that is swapped in meanwhile can lead out of parent.
func In(ctx context.Context, parent *os.Root, name string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := parent.Remove(name)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	info, statErr := parent.Lstat(name)
	if statErr != nil || !info.IsDir() {
		return err
	}
	if info.Mode().Perm()&0o700 != 0o700 {
		if err := parent.Chmod(name, 0o700); err != nil {
			return err
		}
	}
	if err := empty(ctx, parent, name, info); err != nil {
		return err
	}
	return parent.Remove(name)
}

func empty(ctx context.Context, parent *os.Root, name string, seen fs.FileInfo) error {
	dir, err := parent.OpenRoot(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	// OpenRoot would follow a link to a sibling, had one taken the directory's place.
	if opened, err := dir.Stat("."); err != nil || !os.SameFile(seen, opened) {
		return err
	}
	entries, err := fs.ReadDir(dir.FS(), ".")
	for _, entry := range entries {
		err = cmp.Or(err, In(ctx, dir, entry.Name()))
	}
	return err
}
