package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/services/executor/internal/diff"
)

// A form is a way to write changes.
type form int

const (
	// exact is for `git apply`.
	exact form = iota + 1
	// readable leaves out the files that exist to hold secrets.
	readable
	// masked has those too, with their values hidden, and names what no diff can hold.
	masked
	// names is a status and a path for each file, each ending in NUL.
	names
)

// plainDiff overrides each setting of the user's that would keep a diff from applying, or hide a change.
var plainDiff = []string{
	"--no-color", "--no-ext-diff", "--no-textconv", "--no-relative", "--src-prefix=a/", "--dst-prefix=b/",
	"--submodule=short", "--ignore-submodules=dirty", "--find-renames", "-O" + os.DevNull,
}

// stateIn returns the folder to exclude if a checkout holds Recoup's own state. That is
// nobody's work, and a scratch copy that is being made there holds ignored files too.
func stateIn(checkout, state string) [][]byte {
	checkout, checkoutErr := paths.Canonical(checkout)
	state, stateErr := paths.Canonical(state)
	rel, err := filepath.Rel(checkout, state)
	if cmp.Or(checkoutErr, stateErr, err) != nil || !filepath.IsLocal(rel) {
		return nil
	}
	return [][]byte{[]byte(filepath.ToSlash(rel) + "/")}
}

// writeChanges writes a checkout's diff against a commit. git leaves new files
// out unless the index knows them, so the work is captured first.
func writeChanges(ctx context.Context, g git.Git, base string, excluded [][]byte, out io.Writer, as form) error {
	temp, err := g.MkdirTemp("changes")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temp)
	options := git.CaptureOptions{ForDiff: true}
	for _, path := range excluded {
		options.Excluded = append(options.Excluded, string(path))
	}
	g, skipped, err := g.Capture(ctx, temp, options)
	if errors.Is(err, git.ErrNoCheckout) {
		return apierr.New(apierr.NotFound, "the directory is gone, or is not a git checkout")
	} else if err != nil {
		return git.Quote(err, apierr.RepositoryUnusable, "git cannot list the new files")
	}

	// As a flag, the number of context lines would also turn a list of names into a patch.
	g = g.WithSetting("diff.context", "3").
		WithSetting("diff.suppressBlankEmpty", "false").
		WithSetting("diff.autoRefreshIndex", "true")
	args, pathspecs := slices.Concat([]string{"diff"}, plainDiff), []string{"."}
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
	case masked:
		for _, path := range skipped.Repositories {
			if _, err := fmt.Fprintf(out, "# %q is a repository of its own, whose files are not shown\n", path); err != nil {
				return err
			}
		}
		out = diff.NewSecretHider(out)
	case readable:
		for _, pattern := range redact.SecretFiles {
			pathspecs = append(pathspecs, ":(exclude,glob,icase)**/"+pattern)
		}
	}
	err = g.Pipe(ctx, nil, out, slices.Concat(args, []string{"--end-of-options", cmp.Or(base, "HEAD"), "--"}, pathspecs)...)
	return git.Quote(err, apierr.RepositoryUnusable, "git cannot make the diff")
}
