package daemon

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
)

const maxSocketPath = 107

// SocketPath returns where the daemon of a state directory listens.
func SocketPath(home string) (string, error) {
	if path := filepath.Join(home, socketName); len(path) <= maxSocketPath {
		return path, nil
	}
	local, err := os.UserCacheDir()
	return filepath.Join(local, fmt.Sprintf("recoup-%.8x.sock", sha256.Sum256([]byte(home)))), err
}

// withholdDescriptors has nothing to do: a child inherits only the handles it is given.
func withholdDescriptors() {}
