//go:build !failpoints

// Package failpoint names the moments on each side of a durable write or an outside
// effect. A build with the tag failpoints can be killed at any of them, and in any
// other they are nothing.
package failpoint

// At marks one moment. Its name is the words together.
func At(...string) {}

// Around marks the moment before an effect, and returns the mark for the one after:
//
//	defer failpoint.Around("rename", path)()
func Around(...string) func() { return func() {} }
