// Package umask creates files under a mask that is not the process's own. A process has
// only one, and a daemon works for many commands at once.
package umask

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Mask has the permission bits that a new file does not get.
type Mask fs.FileMode

// own is read before there are other goroutines, since reading it means setting it.
var own = read()

// Own returns this process's mask.
func Own() Mask { return own }

// String returns the mask in octal, as a shell takes it.
func (m Mask) String() string { return fmt.Sprintf("%03o", uint32(m)) }

// MkdirAll makes a directory and its parents, as far as they are not there.
func (m Mask) MkdirAll(root *os.Root, dir string) error {
	if _, err := root.Stat(dir); m == own || !errors.Is(err, fs.ErrNotExist) {
		return root.MkdirAll(dir, 0o777)
	}
	if err := m.MkdirAll(root, filepath.Dir(dir)); err != nil {
		return err
	}
	if err := root.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return root.Chmod(dir, 0o777&^fs.FileMode(m))
}

// OpenToWrite opens a file without changing it, and makes it and its directory if need be.
func (m Mask) OpenToWrite(root *os.Root, name string) (*os.File, error) {
	if err := m.MkdirAll(root, filepath.Dir(name)); err != nil {
		return nil, err
	}
	mode := 0o666 &^ fs.FileMode(m)
	_, statErr := root.Stat(name)
	f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE, mode)
	if err != nil || statErr == nil || m == own {
		return f, err
	}
	if err := f.Chmod(mode); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}
