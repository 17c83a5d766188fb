//go:build !linux

package blob

// flush makes the files survive a loss of power.
func flush(_ string, files map[Sum]string) error { return syncEach(files) }
