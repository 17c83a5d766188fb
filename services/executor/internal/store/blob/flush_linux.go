package blob

import (
	"os"

	"golang.org/x/sys/unix"
)

// Syncing the whole file system waits for other programs' writes too, which pays
// only against many separate syncs.
const manyFiles = 64

// flush makes the files in dir survive a loss of power.
func flush(dir string, files map[Sum]string) error {
	if len(files) < manyFiles {
		return syncEach(files)
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	return os.NewSyscallError("syncfs", unix.Syncfs(int(f.Fd())))
}
