//go:build !linux && !darwin

package proc

// killTagged cannot read other processes' variables here. On Windows a job holds all that a
// child starts, and elsewhere the process group is all that is ended.
func killTagged(string) {}
