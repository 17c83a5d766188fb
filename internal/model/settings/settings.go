// Package settings turns the user's settings and a sparse request into a whole one for
// the API. A value comes from the request, else from its RECOUP_ variable, else from the
// user's own settings file. None is ever read from a task's repository.
//
// In a request, a nil pointer or a zero value means "not given". Where a field is a
// pointer, an empty value is a choice: it sets the variable aside.
package settings

import (
	"context"
	"unicode/utf8"

	"github.com/recoup/recoup/internal/model/apierr"
)

// Resolver completes requests.
type Resolver struct {
	File *File
	Disk Disk
}

// Disk answers what a Resolver needs to know of the caller's files.
type Disk interface {
	// Abs reads a path from the caller's working directory.
	Abs(path string) (string, error)
	// Exists follows links.
	Exists(path string) bool
	// Canonical returns an absolute path with its links resolved, as far as it exists.
	Canonical(path string) (string, error)
	// Top returns the top of the checkout that holds dir, or "" if none does.
	Top(ctx context.Context, dir string) string
	// LinkedWorktree returns the top of the linked worktree that holds dir, and that of
	// its repository's main checkout. Anywhere else, linked is false.
	LinkedWorktree(ctx context.Context, dir string) (top, mainTop string, linked bool)
	// RemoteURLs returns those of the repository in the working directory.
	RemoteURLs(ctx context.Context) []string
}

// Abs returns a path that the user gave as the API takes it.
func Abs(disk Disk, path string) (string, error) {
	if path == "" {
		return "", apierr.Invalid("a path is empty; write . for this directory")
	}
	path, err := disk.Abs(path)
	if err == nil && !utf8.ValidString(path) {
		return "", apierr.Invalid("the path %q is not UTF-8; rename the directory", path)
	}
	return path, err
}
