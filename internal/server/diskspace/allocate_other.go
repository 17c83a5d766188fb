//go:build !linux

package diskspace

import "os"

func allocate(f *os.File, size int64) error { return fill(f, size) }
