//go:build !linux

package proc

// Memory is known only on Linux, and is 0 here.
func (*Process) Memory() int64 { return 0 }
