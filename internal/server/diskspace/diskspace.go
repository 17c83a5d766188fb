// Package diskspace tells when the disk of a state directory is full, and sets space
// aside there for getting out of that: even removing a task must write first.
package diskspace

// fullBelow is too little room for the databases to record a turn.
const fullBelow = 1 << 20

// space is in bytes.
type space struct {
	total uint64
	// available is what this process may still use. It is 0 if no more files can be made.
	available uint64
}

// IsFull reports whether the disk that holds dir is known to be full.
func IsFull(dir string) bool { return HasLessThan(dir, fullBelow) }

// HasLessThan reports whether the disk that holds dir is known to have less room than so many bytes.
func HasLessThan(dir string, room uint64) bool {
	s, err := measure(dir)
	// Some network and user-space file systems report no size at all.
	return err == nil && s.total > 0 && s.available < room
}
