package workspace

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
)

// A form is a way to write changes.
type form int

const (
	// exact is for `git apply`.
	exact form = iota + 1
	// readable leaves out the files that exist to hold secrets.
	readable
	// names is a status and a path for each file, each ending in NUL.
	names
)

// plainDiff overrides each setting of the user's that would keep a diff from applying, or hide a change.
var plainDiff = []string{
	"--no-color", "--no-ext-diff", "--no-textconv", "--no-relative", "--src-prefix=a/", "--dst-prefix=b/",
	"--submodule=short", "--ignore-submodules=dirty", "--find-renames", "-O" + os.DevNull,
}

// writeChanges writes a checkout's diff against a commit. git leaves new files
// out unless the index knows them, so they are added to a copy of the index,
// with a store of objects to match: the repository is only read.
func writeChanges(ctx context.Context, g git.Git, base string, excluded [][]byte, out io.Writer, as form) error {
	found, err := g.Text(ctx, "rev-parse", "--path-format=absolute", "--git-path", "index", "--git-path", "objects")
	if git.ExitCode(err) > 0 || errors.Is(err, fs.ErrNotExist) {
		return apierr.New(apierr.NotFound, "the directory is gone, or is not a git checkout")
	} else if err != nil {
		return err
	}
	index, objects, _ := strings.Cut(found, "\n")

	temp, err := os.MkdirTemp("", "recoup-changes-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temp)
	if err := git.CopyIndex(index, filepath.Join(temp, "index")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if strings.ContainsRune(objects, filepath.ListSeparator) {
		objects = strconv.Quote(objects)
	}
	g = g.With("GIT_INDEX_FILE="+filepath.Join(temp, "index"), "GIT_OBJECT_DIRECTORY="+temp, "GIT_ALTERNATE_OBJECT_DIRECTORIES="+objects)

	g = g.WithoutHooks().WithSetting("core.splitIndex", "false")
	// As a flag, the number of context lines would also turn a list of names into a patch.
	g = g.WithSetting("diff.context", "3").WithSetting("diff.suppressBlankEmpty", "false").WithSetting("diff.autoRefreshIndex", "true")

	var leftOut []string
	for _, path := range excluded {
		leftOut = append(leftOut, string(path))
	}
	skipped, err := g.AddAll(ctx, leftOut, "--intent-to-add")
	if err != nil {
		return git.Quote(err, apierr.RepositoryUnusable, "git cannot list the new files")
	}
	args, paths := slices.Concat([]string{"diff"}, plainDiff), []string{"."}
	switch as {
	case exact:
		args = append(args, "--binary")
	case names:
		args = append(args, "--name-status", "--no-renames", "-z", "--ignore-submodules=none")
		// No diff can hold a nested repository, but a list of changes must not hide it.
		for _, path := range skipped.Repositories {
			if _, err := io.WriteString(out, "A\x00"+path+"/\x00"); err != nil {
				return err
			}
		}
	case readable:
		for _, pattern := range redact.SecretFiles {
			paths = append(paths, ":(exclude,glob,icase)**/"+pattern)
		}
	}
	err = g.Pipe(ctx, nil, out, slices.Concat(args, []string{"--end-of-options", cmp.Or(base, "HEAD"), "--"}, paths)...)
	return git.Quote(err, apierr.RepositoryUnusable, "git cannot make the diff")
}
