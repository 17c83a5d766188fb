// Package buildinfo says which Recoup this is.
package buildinfo

import (
	"fmt"
	"os"
	"runtime/debug"
	"sync"
)

// Version is the module's version, or "(devel)" for a build that has none.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// Build tells apart builds that share a version. The first call fixes it, so
// call it before the file can have been replaced.
var Build = sync.OnceValue(func() string {
	if path, err := os.Executable(); err == nil {
		if info, err := os.Stat(path); err == nil {
			return fmt.Sprintf("%s+%x.%x", Version(), info.Size(), info.ModTime().Unix())
		}
	}
	return Version()
})
