//go:build unix

package umask

import "syscall"

// IsKnown is false on a system that has no such mask.
const IsKnown = true

func read() Mask {
	mask := syscall.Umask(0o077)
	syscall.Umask(mask)
	return Mask(mask)
}
