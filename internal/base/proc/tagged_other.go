//go:build !linux

package proc

// killTagged needs /proc. Elsewhere the process group is all that is ended.
func killTagged(string) {}
