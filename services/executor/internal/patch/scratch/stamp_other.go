//go:build !linux && !darwin

package scratch

import "io/fs"

// With no stamp to go by, every file is compared by its bytes.
func stampOf(fs.FileInfo) stamp { return stamp{} }
