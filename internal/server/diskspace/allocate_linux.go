package diskspace

import (
	"os"

	"golang.org/x/sys/unix"
)

// allocate gives a file blocks of its own, with no writing where the file system can.
func allocate(f *os.File, size int64) error {
	if unix.Fallocate(int(f.Fd()), 0, 0, size) == nil {
		return nil
	}
	return fill(f, size)
}
