// Package treecopy copies files and directory trees. It never replaces what is
// there already, and never waits on a FIFO.
package treecopy

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"
)

// ErrNotRegular is for a socket, a FIFO, a device or a directory where a file was expected.
var ErrNotRegular = errors.New("it is not a regular file")

const createFlags = os.O_RDWR | os.O_CREATE | os.O_EXCL

// Source is a regular file that is open to be copied.
type Source struct {
	// Info is of the file that was opened, whatever has its name by now.
	Info fs.FileInfo
	file *os.File
}

// Open opens the regular file that a path leads to.
func Open(name string) (*Source, error) { return openIn(workingDir, name) }

func openIn(dir directory, name string) (*Source, error) {
	// Without O_NONBLOCK, a FIFO in the file's place would block until somebody wrote to it.
	file, err := dir.open(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s: %w", file.Name(), ErrNotRegular)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Source{Info: info, file: file}, nil
}

// Close closes the file.
func (s *Source) Close() error { return s.file.Close() }

// Fill writes a copy's bytes, and reports whether they differ from the original's.
// It may read them back.
type Fill func(dst *os.File, src io.Reader) (edited bool, err error)

// Verbatim is the Fill that leaves the work to the kernel, which shares blocks where it can.
func Verbatim(dst *os.File, src io.Reader) (edited bool, err error) {
	_, err = io.Copy(dst, src)
	return false, err
}

// CopyTo makes a new file with the source's mode, and returns the new file's info.
// It also gets the source's time unless it was edited: under the old time, it could
// pass for the original in a cache such as Python's.
func (s *Source) CopyTo(name string, fill Fill) (fs.FileInfo, error) {
	return s.copyInto(workingDir, name, fill)
}

func (s *Source) copyInto(dir directory, name string, fill Fill) (_ fs.FileInfo, err error) {
	dst, err := dir.open(name, createFlags, s.Info.Mode().Perm()|0o600)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, dst.Close()) }()

	edited, err := fill(dst, s.file)
	if err != nil {
		return nil, err
	}
	if !edited {
		if err := dir.setTime(name, s.Info.ModTime()); err != nil {
			return nil, err
		}
	}
	// Most files have their mode already, but the umask may have taken some of it.
	info, err := dst.Stat()
	if err != nil || info.Mode() == s.Info.Mode() {
		return info, err
	}
	if err := dst.Chmod(s.Info.Mode()); err != nil {
		return nil, err
	}
	return dst.Stat()
}

// File copies the file that from leads to, with its mode and time.
func File(from, to string) error {
	src, err := Open(from)
	if err != nil {
		return err
	}
	defer src.Close()
	_, err = src.CopyTo(to, Verbatim)
	return err
}

// Into copies a file or a link to a name in a root, whose own links cannot lead the
// copy elsewhere. It makes the directories above it. As in a checkout, a file has
// the present time and obeys the umask.
func Into(root *os.Root, name, from string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	if err := root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	if target, err := os.Readlink(from); err == nil {
		return root.Symlink(target, name)
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s: %w", from, ErrNotRegular)
	}
	src, err := Open(from)
	if err != nil {
		return err
	}
	defer src.Close()
	dst, err := root.OpenFile(name, createFlags, src.Info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = Verbatim(dst, src.file)
	return errors.Join(err, dst.Close())
}
