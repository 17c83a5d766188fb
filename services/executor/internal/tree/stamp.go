package tree

import (
	"io/fs"
	"time"
)

// Stamp is a file's inode and the time at which that last changed. Unlike the
// time of modification, no program can set it back. The zero stamp says nothing.
type Stamp struct {
	Inode   uint64
	Changed int64
}

// ProvesUnchanged reports whether a file that had s, and now has other, is untouched.
func (s Stamp) ProvesUnchanged(other Stamp) bool { return s != Stamp{} && s == other }

// SettledStamp is StampOf for a file that is read after now. It is zero for a file so
// recent that another write could fall within the same tick of the file system's clock.
func SettledStamp(info fs.FileInfo, now time.Time) Stamp {
	stamp := StampOf(info)
	tick := 20 * time.Millisecond
	if stamp.Changed%int64(time.Second) == 0 {
		tick = 2 * time.Second // Some file systems round down by that much.
	}
	if stamp.Changed > now.Add(-tick).UnixNano() {
		return Stamp{}
	}
	return stamp
}
