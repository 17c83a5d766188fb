package worktree

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/recoup/recoup/internal/host/git"
)

// UnseenParts are the parts of a checkout that `git status` does not look at.
type UnseenParts struct {
	// Files may hold work that no commit has.
	Files []UnseenFile
	// Submodules are those that are checked out, and have a status of their own.
	Submodules []string
}

// UnseenFile is a file or a folder, and why git does not see it.
type UnseenFile struct {
	Path, Why string
}

// Unseen finds the unseen parts of the checkout at dir, which g works in.
func Unseen(ctx context.Context, g git.Git, dir string) (parts UnseenParts, err error) {
	exists := func(name ...string) bool {
		_, err := os.Lstat(filepath.Join(dir, filepath.Join(name...)))
		return err == nil
	}
	// An entry is "TAG MODE OBJECT STAGE\tPATH". The tag is H for an ordinary file, and M in a conflict.
	entries, err := g.Paths(ctx, "ls-files", "-z", "-v", "--stage")
	folders := map[string]bool{"": true}
	for _, entry := range entries {
		_, name, _ := strings.Cut(entry, "\t")
		isSubmodule := strings.HasPrefix(entry[2:], "160000")
		switch {
		case isSubmodule && exists(name, ".git"):
			parts.Submodules = append(parts.Submodules, name)
		case isSubmodule && exists(name) && !holdsNoFile(filepath.Join(dir, name)):
			parts.Files = append(parts.Files, UnseenFile{Path: name + "/", Why: "files in a submodule that is not checked out"})
		case !isSubmodule && entry[0] != 'H' && entry[0] != 'M' && exists(name):
			parts.Files = append(parts.Files, UnseenFile{Path: name, Why: "git is told not to look at it"})
		}
		for folder := parent(name); !folders[folder]; folder = parent(folder) {
			folders[folder] = true
			if exists(folder, ".git") {
				parts.Files = append(parts.Files, UnseenFile{Path: folder + "/.git", Why: "a repository inside a tracked folder"})
			}
		}
	}
	return parts, err
}

// parent is much quicker than path.Dir, which cleans each of an index's paths again. At the top it gives "".
func parent(name string) string { return name[:max(strings.LastIndexByte(name, '/'), 0)] }
