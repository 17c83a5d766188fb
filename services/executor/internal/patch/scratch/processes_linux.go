package scratch

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/recoup/recoup/internal/base/proc"
)

const canTellIfHeld = true

// isHeld reports whether a process works in a used copy or has a file of it open or mapped, or
// a mount leads into it or out of it, as a container's does. Each would follow a moved directory.
func (u *usedCopy) isHeld() bool {
	// The folder's random name is the one part of its path that every mount namespace shows.
	name := filepath.Base(filepath.Dir(u.root))
	hasName := func(text string) bool { return strings.Contains(text, name) }

	processes, _ := filepath.Glob("/proc/[0-9]*") // The pattern is well formed.
	for _, dir := range processes {
		// The process may have ended, or be another user's.
		mounts, _ := os.ReadFile(filepath.Join(dir, "mountinfo"))
		mappings, _ := os.ReadFile(filepath.Join(dir, "maps"))
		if hasName(string(mounts)) || hasName(string(mappings)) || slices.ContainsFunc(proc.OpenPaths(dir), hasName) {
			return true
		}
	}
	// With no /proc, nothing is known.
	return len(processes) == 0
}

// mappedInodes returns the files that a process can write through a memory map. A file's
// stamp changes with the first such write to a page, and not with those that follow.
func mappedInodes() map[uint64]bool {
	inodes := map[uint64]bool{}
	processes, _ := procfs.AllProcs() // With no /proc, isHeld lets nothing be reused.
	for _, process := range processes {
		mappings, _ := process.ProcMaps() // It may have ended, or be another user's.
		for _, mapping := range mappings {
			if mapping.Perms.Shared {
				inodes[mapping.Inode] = true
			}
		}
	}
	return inodes
}
