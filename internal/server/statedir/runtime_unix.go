//go:build unix

package statedir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Runtime returns a private directory of the user's that is outside the state directory.
func Runtime() (string, error) {
	if base := os.Getenv("XDG_RUNTIME_DIR"); filepath.IsAbs(base) {
		// After su the variable may name another user's directory.
		if dir, err := private(filepath.Join(base, "recoup")); err == nil {
			return dir, nil
		}
	}
	return Temporary()
}

// Temporary returns a private directory at which every command of the user's arrives, whatever its variables.
func Temporary() (string, error) { return private(fmt.Sprintf("/tmp/recoup-%d", os.Getuid())) }

func private(dir string) (string, error) {
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return "", err
	}
	// Whoever controls the directory could read a key in it, or pose as the daemon on a socket there.
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || int(stat.Uid) != os.Getuid() || !info.IsDir() || info.Mode().Perm() != 0o700 {
		return "", fmt.Errorf("%s is not a private directory of yours", dir)
	}
	return dir, nil
}
