package session

import (
	"io/fs"
	"syscall"
	"time"
)

// changeTime also moves when a file's mode changes, and no program can set it back.
func changeTime(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctimespec.Unix())
}
