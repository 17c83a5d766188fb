package scratch

import (
	"io/fs"
	"syscall"
)

func stampOf(info fs.FileInfo) stamp {
	stat := info.Sys().(*syscall.Stat_t)
	return stamp{Inode: stat.Ino, Changed: stat.Ctimespec.Nano()}
}
