// Package inuse marks a task's root while a person's command runs in it, so that it is not removed under them.
package inuse

import (
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/recoup/recoup/internal/model/sources"
)

// The lock is on the directory itself: it leaves no file behind, and ends with its process.
func lockOn(root string) *flock.Flock { return flock.New(root, flock.SetFlag(os.O_RDONLY)) }

// Hold marks the root that a directory is in. Where a directory cannot be locked, as on Windows, it marks nothing.
func Hold(dir string) (release func()) {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, sources.RootMarker)); err == nil {
			lock := lockOn(dir)
			_, _ = lock.TryRLock()
			return func() { _ = lock.Close() }
		}
	}
	return func() {}
}

// IsHeld reports whether a command has marked a root.
func IsHeld(root string) bool {
	lock := lockOn(root)
	defer lock.Close()
	isFree, err := lock.TryLock()
	return err == nil && !isFree
}
