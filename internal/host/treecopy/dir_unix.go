//go:build linux || darwin

package treecopy

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// directory opens files by their names in it. It calls the system itself: package os
// looks up the whole path each time, and offers each file to the network poller.
type directory struct {
	fd   int
	path string
}

// workingDir takes any path.
var workingDir = directory{fd: unix.AT_FDCWD}

func openDirectory(path string) (directory, error) {
	fd, err := workingDir.openFD(path, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	return directory{fd: fd, path: path + string(filepath.Separator)}, err
}

func (d directory) close() { _ = unix.Close(d.fd) } // Nothing was written through it.

func (d directory) open(name string, flags int, perm fs.FileMode) (*os.File, error) {
	fd, err := d.openFD(name, flags, perm)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), d.path+name), nil
}

func (d directory) openFD(name string, flags int, perm fs.FileMode) (fd int, err error) {
	err = d.call("open", name, func() (err error) {
		fd, err = unix.Openat(d.fd, name, flags|unix.O_CLOEXEC, uint32(perm))
		return err
	})
	return fd, err
}

func (d directory) setTime(name string, modified time.Time) error {
	return d.call("chtimes", name, func() error {
		at, err := unix.TimeToTimespec(modified)
		if err != nil {
			return err
		}
		accessed := unix.NsecToTimespec(time.Now().UnixNano())
		return unix.UtimesNanoAt(d.fd, name, []unix.Timespec{accessed, at}, unix.AT_SYMLINK_NOFOLLOW)
	})
}

// call repeats a system call that a signal has interrupted, and gives its error the whole path.
func (d directory) call(op, name string, do func() error) error {
	err := do()
	for errors.Is(err, unix.EINTR) {
		err = do()
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: d.path + name, Err: err}
	}
	return nil
}
