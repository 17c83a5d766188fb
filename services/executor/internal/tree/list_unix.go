//go:build linux || darwin

package tree

import (
	"errors"
	"io/fs"
	"slices"

	"golang.org/x/sys/unix"
)

// ListDir returns what is in a directory, in order of name. If that no longer has the
// stamp's inode, as when a link has taken the place of its parent, it does not exist.
// It calls the system itself, since package os takes nearly twice as long over a large tree.
func ListDir(dir string, seen Stamp) ([]Listed, error) {
	fd, err := retry(func() (int, error) { return unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0) })
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: dir, Err: err}
	}
	defer unix.Close(fd)
	listed, err := listOpen(fd, seen)
	if err != nil {
		return nil, &fs.PathError{Op: "list", Path: dir, Err: err}
	}
	return listed, nil
}

func listOpen(fd int, seen Stamp) ([]Listed, error) {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return nil, err
	}
	if stat.Ino != seen.Inode {
		return nil, fs.ErrNotExist
	}
	names, err := readNames(fd)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	listed := make([]Listed, 0, len(names))
	for _, name := range names {
		_, err := retry(func() (int, error) { return 0, unix.Fstatat(fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW) })
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		listed = append(listed, Listed{Name: name, Entry: describeStat(&stat), Stamp: Stamp{Inode: stat.Ino, Changed: stat.Ctim.Nano()}})
	}
	return listed, nil
}

func readNames(fd int) (names []string, _ error) {
	var buf [8 << 10]byte
	for {
		n, err := retry(func() (int, error) { return unix.ReadDirent(fd, buf[:]) })
		if err != nil || n == 0 {
			return names, err
		}
		_, _, names = unix.ParseDirent(buf[:n], -1, names)
	}
}

// retry repeats a call that a signal has interrupted.
func retry(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}

// describeStat is Describe for the system's own record.
func describeStat(stat *unix.Stat_t) Entry {
	mode := fs.FileMode(stat.Mode) & fs.ModePerm
	if stat.Mode&unix.S_ISUID != 0 {
		mode |= fs.ModeSetuid
	}
	if stat.Mode&unix.S_ISGID != 0 {
		mode |= fs.ModeSetgid
	}
	if stat.Mode&unix.S_ISVTX != 0 {
		mode |= fs.ModeSticky
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		return Entry{Kind: File, Mode: mode, Size: stat.Size}
	case unix.S_IFDIR:
		return Entry{Kind: Dir, Mode: mode}
	case unix.S_IFLNK:
		return Entry{Kind: Link}
	}
	return Entry{Kind: Special}
}
