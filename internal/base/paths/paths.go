// Package paths compares places in the file system.
package paths

import (
	"cmp"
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
	// filepath.Dir would clean the path, and ".." after a link does not lead where the text says.
	parent, name := filepath.Split(strings.TrimRight(filepath.ToSlash(path), "/"))
	if !errors.Is(err, fs.ErrNotExist) || name == "" {
		return "", err
	}
	if parent, err = Canonical(cmp.Or(parent, ".")); err != nil {
		return "", err
	}
	joined := filepath.Join(parent, name)
	if _, err := os.Lstat(joined); errors.Is(err, fs.ErrNotExist) {
		return joined, nil
	}
	// It is there after all: a link to nothing, or a path that left a missing directory by "..".
	resolved, err = filepath.EvalSymlinks(joined)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s is a link to nothing", path)
	}
	return resolved, err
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
