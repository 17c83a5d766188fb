//go:build !linux

package scratch

// No used copy is kept here, since a process that still works in one would go unseen.
const canTellIfHeld = false

func (*usedCopy) isHeld() bool { return true }

func mappedInodes() map[uint64]bool { return nil }
