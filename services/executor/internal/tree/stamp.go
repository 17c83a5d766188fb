package tree

import (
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

// Settled is for a file that is read after now. It gives the zero stamp for one so recent
// that another write could fall within the same tick of the file system's clock.
func (s Stamp) Settled(now time.Time) Stamp {
	tick := 20 * time.Millisecond
	if s.Changed%int64(time.Second) == 0 {
		tick = 2 * time.Second // Some file systems round down by that much.
	}
	if s.Changed > now.Add(-tick).UnixNano() {
		return Stamp{}
	}
	return s
}
