//go:build unix

package journal

import (
	"errors"
	"io/fs"
	"syscall"
)

func ownerOf(info fs.FileInfo) owner {
	stat := info.Sys().(*syscall.Stat_t)
	return owner{Known: true, UID: int(stat.Uid), GID: int(stat.Gid)}
}

// A user namespace answers EINVAL for an owner that it does not map.
func mayNotChown(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported)
}
