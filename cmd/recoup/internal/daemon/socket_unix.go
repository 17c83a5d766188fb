//go:build unix

package daemon

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// maxSocketPath is macOS's limit, which is a little below Linux's.
const maxSocketPath = 103

// SocketPath returns where the daemon of a state directory listens.
func SocketPath(home string) (string, error) {
	if path := filepath.Join(home, socketName); len(path) <= maxSocketPath {
		return path, nil
	}
	// Not TMPDIR: every command must arrive at the same path, whatever its variables.
	dir := fmt.Sprintf("/tmp/recoup-%d", os.Getuid())
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return "", err
	}
	// Whoever controls the directory could pose as the daemon and be sent the caller's secrets.
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || int(stat.Uid) != os.Getuid() || !info.IsDir() || info.Mode().Perm() != 0o700 {
		return "", fmt.Errorf("RECOUP_HOME is too long to hold a socket, and %s is not a private directory of yours; remove it, or shorten RECOUP_HOME", dir)
	}
	return filepath.Join(dir, fmt.Sprintf("%.12x.sock", sha256.Sum256([]byte(home)))), nil
}

// withholdDescriptors keeps the daemon from inheriting what a shell left open.
// A pipeline would else wait for the daemon to exit.
func withholdDescriptors() {
	for fd := 3; fd < 256; fd++ {
		syscall.CloseOnExec(fd)
	}
}
