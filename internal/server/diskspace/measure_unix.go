//go:build linux || darwin || freebsd

package diskspace

import (
	"os"

	"golang.org/x/sys/unix"
)

//nolint:unconvert // The fields have other types on other systems.
func measure(dir string) (space, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return space{}, err
	}
	blocks := uint64(max(stat.Bavail, 0))
	if os.Geteuid() == 0 {
		blocks = uint64(stat.Bfree) // Root may also use the blocks that are kept back.
	}
	if stat.Files > 0 && stat.Ffree == 0 {
		blocks = 0
	}
	blockSize := uint64(stat.Bsize)
	return space{total: uint64(stat.Blocks) * blockSize, available: blocks * blockSize}, nil
}
