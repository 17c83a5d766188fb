//go:build !failpoints

package failpoint

// At marks one moment. Its name is the words together.
func At(...string) {}

// Around marks the moment before an effect, and returns the mark for the one after:
//
//	defer failpoint.Around("rename", path)()
func Around(...string) func() { return func() {} }
