//go:build !linux && !darwin

package treecopy

import (
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// directory opens files by their names in it.
type directory struct {
	path string
}

// workingDir takes any path.
var workingDir directory

func openDirectory(path string) (directory, error) { return directory{path: path}, nil }

func (directory) close() {}

func (d directory) open(name string, flags int, perm fs.FileMode) (*os.File, error) {
	return os.OpenFile(filepath.Join(d.path, name), flags, perm)
}

func (d directory) setTime(name string, modified time.Time) error {
	return os.Chtimes(filepath.Join(d.path, name), time.Time{}, modified)
}
