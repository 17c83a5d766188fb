//go:build unix

package taskroot

import "os"

func makeLink(target, path string) error { return os.Symlink(target, path) }
