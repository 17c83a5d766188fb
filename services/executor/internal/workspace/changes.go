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

	"github.com/recoup/recoup/internal/apierr"
	"github.com/recoup/recoup/internal/git"
	"github.com/recoup/recoup/internal/redact"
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

// writeChanges writes a checkout's diff against a commit. git leaves new files
// out unless the index knows them, so they are added to a copy of the index,
// with a store of objects to match: the repository is only read.
func writeChanges(ctx context.Context, g git.Git, base string, out io.Writer, as form) error {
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
	if err := copyIndex(index, filepath.Join(temp, "index")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if strings.ContainsRune(objects, filepath.ListSeparator) {
		objects = strconv.Quote(objects)
	}
	g = g.With("GIT_INDEX_FILE="+filepath.Join(temp, "index"), "GIT_OBJECT_DIRECTORY="+temp, "GIT_ALTERNATE_OBJECT_DIRECTORIES="+objects)

	// It exits with 1 for what it cannot add, such as a nested repository with no commit.
	err = g.Run(ctx, "-c", "core.splitIndex=false", "add", "--intent-to-add", "--ignore-errors", "--", ".")
	if err != nil && git.ExitCode(err) != 1 {
		return err
	}
	args, paths := []string{"diff", "--no-color", "--no-ext-diff", "--no-textconv", "--src-prefix=a/", "--dst-prefix=b/"}, []string{"."}
	switch as {
	case exact:
		args = append(args, "--binary")
	case names:
		args = append(args, "--name-status", "--no-renames", "-z")
	case readable:
		for _, pattern := range redact.SecretFiles {
			paths = append(paths, ":(exclude,glob,icase)**/"+pattern)
		}
	}
	return g.Pipe(ctx, nil, out, slices.Concat(args, []string{"--end-of-options", cmp.Or(base, "HEAD"), "--"}, paths)...)
}

// copyIndex keeps the file's time, by which git knows which entries to distrust.
func copyIndex(from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(to, data, 0o600), os.Chtimes(to, info.ModTime(), info.ModTime()))
}
