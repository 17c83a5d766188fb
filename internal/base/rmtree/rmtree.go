// Package rmtree removes directories that Recoup has made.
package rmtree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Error names the first entry that could not be removed. All else has been.
type Error struct {
	Path string
	Err  error
}

func (e *Error) Error() string { return fmt.Sprintf("cannot remove %s: %v", e.Path, e.Err) }

func (e *Error) Unwrap() error { return e.Err }

// IsMount reports whether the entry stays because something is mounted on it.
func (e *Error) IsMount() bool { return errors.Is(e.Err, syscall.EBUSY) }

// Remove is os.RemoveAll, except that it can be stopped, enters no mount, and gets
// into read-only directories, such as those of Go's module cache.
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
	// Go in only if the directory was refused for not being empty. A mount point is refused
	// as busy, also a bind mount of the same disk, which no device number would give away.
	if !errors.Is(err, fs.ErrExist) {
		return failure(parent, name, err)
	}
	info, statErr := parent.Lstat(name)
	if statErr != nil || !info.IsDir() {
		return failure(parent, name, err)
	}
	if info.Mode().Perm()&0o700 != 0o700 {
		if err := parent.Chmod(name, 0o700); err != nil {
			return failure(parent, name, err)
		}
	}
	if err := empty(ctx, parent, name, info); err != nil {
		return err
	}
	return failure(parent, name, parent.Remove(name))
}

func empty(ctx context.Context, parent *os.Root, name string, seen fs.FileInfo) error {
	dir, err := parent.OpenRoot(name)
	if err != nil {
		return failure(parent, name, err)
	}
	defer dir.Close()
	// OpenRoot would follow a link to a sibling, had one taken the directory's place.
	if opened, err := dir.Stat("."); err != nil || !os.SameFile(seen, opened) {
		return failure(parent, name, err)
	}
	entries, err := fs.ReadDir(dir.FS(), ".")
	err = failure(parent, name, err)
	for _, entry := range entries {
		err = cmp.Or(err, In(ctx, dir, entry.Name()))
	}
	return err
}

// failure gives an error the entry's whole path, where os.Root has only its last part.
func failure(parent *os.Root, name string, err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return &Error{Path: filepath.Join(parent.Name(), name), Err: err}
}
