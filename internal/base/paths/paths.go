// Package paths compares places in the file system.
package paths

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Within reports whether path is dir or lies below it. It does not read the disk.
func Within(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

// Canonical returns an absolute path with its links resolved, as far as it
// exists. A link to nothing is an error: a write to it could land anywhere.
func Canonical(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if err == nil {
		return filepath.Abs(resolved)
	}
	parent := filepath.Dir(path)
	if !errors.Is(err, fs.ErrNotExist) || parent == path {
		return "", err
	}
	if _, statErr := os.Lstat(path); statErr == nil {
		return "", fmt.Errorf("%s is a link to nothing", path)
	}
	parent, err = Canonical(parent)
	return filepath.Join(parent, filepath.Base(path)), err
}

// InGit reports whether a relative path is or lies in a .git, in any letter case.
func InGit(rel string) bool {
	return slices.ContainsFunc(strings.Split(filepath.ToSlash(rel), "/"), func(name string) bool { return strings.EqualFold(name, ".git") })
}

// IsMissing reports whether an error shows that a directory is not there. Any
// other, such as a refusal or a failing disk, leaves that open.
func IsMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}
