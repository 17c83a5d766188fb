package scratch

import (
	"os"
	"time"
)

// stamp is a file's inode and the time at which that last changed. Unlike the
// time of modification, no program can set it back. The zero stamp says nothing.
type stamp struct {
	Inode   uint64
	Changed int64
}

// provesUnchanged reports whether a file that had s, and now has other, is untouched.
func (s stamp) provesUnchanged(other stamp) bool { return s != stamp{} && s == other }

// distrustRecent drops the stamps from the present tick of the file system's
// clock, since a write within the same tick would leave them as they are. It
// reads that clock by touching dir.
func distrustRecent(paths map[string]copied, dir string) error {
	if err := os.Chtimes(dir, time.Time{}, time.Now()); err != nil {
		return err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	now := stampOf(info).Changed
	for p, c := range paths {
		if c.Stamp.Changed >= now {
			c.Stamp = stamp{}
			paths[p] = c
		}
	}
	return nil
}
