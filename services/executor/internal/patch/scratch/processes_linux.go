package scratch

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/base/proc"
)

const canTellIfHeld = true

// isHeld reports whether a process works in a used copy or has a file of it open, or a
// mount leads into it or out of it, as a container's does. Each would follow a moved directory.
func (u *usedCopy) isHeld() bool {
	// The folder's random name is the one part of its path that every mount namespace shows.
	name := filepath.Base(filepath.Dir(u.root))
	hasName := func(text string) bool { return strings.Contains(text, name) }

	processes, _ := filepath.Glob("/proc/[0-9]*") // The pattern is well formed.
	for _, dir := range processes {
		mounts, _ := os.ReadFile(filepath.Join(dir, "mountinfo")) // The process may have ended.
		if hasName(string(mounts)) || slices.ContainsFunc(proc.OpenPaths(dir), hasName) {
			return true
		}
	}
	// With no /proc, nothing is known.
	return len(processes) == 0
}
