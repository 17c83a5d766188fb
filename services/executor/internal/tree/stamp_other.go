//go:build !linux && !darwin

package tree

import "io/fs"

// StampOf returns the zero stamp, so every file is compared by its bytes.
func StampOf(fs.FileInfo) Stamp { return Stamp{} }
