package git

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/host/treecopy"
)

// Some filters keep files in a folder of the git directory, which has the filter's name. A
// second checkout has a git directory of its own, so there they would not find them.

// CopyFilterKeys gives a second checkout of g's repository the keys of git-crypt and its
// like. With a link, `git-crypt lock` there would delete what may be the user's only key.
func (g Git) CopyFilterKeys(ctx context.Context, commonDir, gitDir string) error {
	folders, err := g.filterFolders(ctx, commonDir)
	for _, folder := range slices.DeleteFunc(folders, func(folder string) bool { return !holdsKeys(folder) }) {
		if err := copyKeys(ctx, filepath.Join(commonDir, folder), filepath.Join(gitDir, folder)); err != nil {
			return err
		}
	}
	return err
}

// ShareFilterFolders is CopyFilterKeys for a worktree. It also links the other filters'
// folders, since what a filter stores there for a commit must outlive the worktree.
func (g Git) ShareFilterFolders(ctx context.Context, commonDir, gitDir string) error {
	folders, err := g.filterFolders(ctx, commonDir)
	for _, folder := range folders {
		from, to := filepath.Join(commonDir, folder), filepath.Join(gitDir, folder)
		var err error
		if holdsKeys(folder) {
			err = copyKeys(ctx, from, to)
		} else {
			err = os.Symlink(from, to)
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return err
}

// WithRequiredFilters returns a Git that fails where a clean filter does. Git would else
// go on without it, and add in the clear what should be encrypted.
func (g Git) WithRequiredFilters(ctx context.Context) (Git, error) {
	settings, err := g.Lookup(ctx, "config", "--get-regexp", "--name-only", `^filter\..*\.(clean|process)$`, ".")
	for setting := range strings.Lines(settings) {
		g = g.WithSetting(setting[:strings.LastIndexByte(setting, '.')]+".required", "true")
	}
	return g, err
}

func holdsKeys(folder string) bool { return strings.Contains(folder, "crypt") }

func copyKeys(ctx context.Context, from, to string) error {
	if err := treecopy.Tree(ctx, from, to, treecopy.Options{}); err != nil {
		return err
	}
	return os.Chmod(to, 0o700)
}

// filterFolders returns the names of the folders that the repository's filters have.
func (g Git) filterFolders(ctx context.Context, commonDir string) (folders []string, err error) {
	settings, err := g.Lookup(ctx, "config", "--name-only", "--get-regexp", `^filter\..*\.(smudge|clean|process)$`)
	for setting := range strings.Lines(settings) {
		folder := setting[len("filter."):strings.LastIndexByte(setting, '.')]
		// git-crypt and transcrypt add the name of a key to their own, as in "git-crypt-production".
		if before, _, hasKeyName := strings.Cut(folder, "crypt-"); hasKeyName {
			folder = before + "crypt"
		}
		// Git LFS finds the repository's own folder by itself.
		if folder == "lfs" || !filepath.IsLocal(folder) || slices.Contains(folders, folder) {
			continue
		}
		if info, err := os.Stat(filepath.Join(commonDir, folder)); err == nil && info.IsDir() {
			folders = append(folders, folder)
		}
	}
	return folders, err
}
