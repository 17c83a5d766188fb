// Package local reads this machine's files for the settings, which do no I/O of their own.
package local

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/settings"
)

// Settings reads the user's settings file, and returns a resolver for this machine.
func Settings() (settings.Resolver, error) {
	file, err := settings.Load()
	return settings.Resolver{File: file, Disk: Disk{}}, err
}

// Disk is this machine's, seen from the process's working directory.
type Disk struct{}

// Abs implements settings.Disk.
func (Disk) Abs(path string) (string, error) { return filepath.Abs(path) }

// Exists implements settings.Disk.
func (Disk) Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Canonical implements settings.Disk.
func (Disk) Canonical(path string) (string, error) { return paths.Canonical(path) }

// Top implements settings.Disk.
func (Disk) Top(ctx context.Context, dir string) string {
	top, _ := git.Query(ctx, dir, "rev-parse", "--show-toplevel") // Outside a checkout it prints nothing.
	return top
}

// LinkedWorktree implements settings.Disk.
func (Disk) LinkedWorktree(ctx context.Context, dir string) (top, mainTop string, linked bool) {
	out, err := git.Query(ctx, dir, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir")
	lines := strings.Split(out, "\n")
	if err != nil || len(lines) != 3 {
		return "", "", false
	}
	top, gitDir, commonDir := lines[0], lines[1], lines[2]
	if gitDir == commonDir {
		return "", "", false
	}
	// A bare repository has no checkout, and stands for itself.
	return filepath.Clean(top), filepath.Clean(strings.TrimSuffix(commonDir, "/.git")), true
}

// RemoteURLs implements settings.Disk.
func (Disk) RemoteURLs(ctx context.Context) (urls []string) {
	// Ignore the error: git gives one outside a repository, and where there is no remote.
	out, _ := environ.Command(ctx, "git", "config", "--get-regexp", `^remote\..*\.url$`).Output()
	for line := range strings.Lines(string(out)) {
		_, url, _ := strings.Cut(strings.TrimSpace(line), " ")
		urls = append(urls, url)
	}
	return urls
}
