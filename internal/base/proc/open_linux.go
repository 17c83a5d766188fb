package proc

import (
	"os"
	"path/filepath"
)

// OpenPaths returns the working directory and the open files of the process whose
// folder in /proc is dir. Another user's cannot be seen.
func OpenPaths(dir string) (open []string) {
	links, _ := filepath.Glob(filepath.Join(dir, "fd", "*")) // The pattern is well formed.
	for _, link := range append(links, filepath.Join(dir, "cwd")) {
		// A socket's or a pipe's link is no path.
		if target, err := os.Readlink(link); err == nil && filepath.IsAbs(target) {
			open = append(open, target)
		}
	}
	return open
}
