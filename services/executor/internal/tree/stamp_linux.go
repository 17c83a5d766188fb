package tree

import (
	"io/fs"
	"syscall"
)

// StampOf returns the stamp of a file.
func StampOf(info fs.FileInfo) Stamp {
	stat := info.Sys().(*syscall.Stat_t)
	return Stamp{Inode: stat.Ino, Changed: stat.Ctim.Nano()}
}
