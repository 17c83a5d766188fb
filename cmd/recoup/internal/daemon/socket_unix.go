//go:build unix

package daemon

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"syscall"

	"github.com/recoup/recoup/internal/server/statedir"
)

// maxSocketPath is macOS's limit, which is a little below Linux's.
const maxSocketPath = 103

// SocketPath returns where the daemon of a state directory listens.
func SocketPath(home string) (string, error) {
	if path := filepath.Join(home, socketName); len(path) <= maxSocketPath {
		return path, nil
	}
	dir, err := statedir.Temporary()
	if err != nil {
		return "", fmt.Errorf("RECOUP_HOME is too long to hold a socket, and %w; remove it, or shorten RECOUP_HOME", err)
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
