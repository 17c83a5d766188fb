package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/recoup/recoup/internal/host/treecopy"
)

// ErrNoCheckout means that a directory is gone, or that git finds no repository there.
var ErrNoCheckout = errors.New("there is no git checkout")

// CaptureOptions say what Capture takes in.
type CaptureOptions struct {
	// Excluded are untracked paths to leave out, as for AddAll.
	Excluded []string
	// ForDiff records only the names of new files, which is all that `git diff` needs. It
	// also does without the checkout's index, where a commit would lose the files that only that knows.
	ForDiff bool
}

// Capture adds all the work in a checkout to a copy of its index, and returns a Git that
// uses the copy. The repository is only read: the copy goes to dir/index and new objects
// to dir/objects. The caller owns dir.
func (g Git) Capture(ctx context.Context, dir string, options CaptureOptions) (Git, Skipped, error) {
	index, objects, err := g.indexAndObjects(ctx)
	if ExitCode(err) > 0 || errors.Is(err, fs.ErrNotExist) {
		return Git{}, Skipped{}, fmt.Errorf("%w: %w", ErrNoCheckout, err)
	} else if err != nil {
		return Git{}, Skipped{}, err
	}
	ownIndex, ownObjects := filepath.Join(dir, "index"), filepath.Join(dir, "objects")
	if err := os.MkdirAll(ownObjects, 0o700); err != nil {
		return Git{}, Skipped{}, err
	}
	// The checkout's index knows what HEAD does not: an ignored file that was added by force, and
	// the files that a sparse checkout lacks. By its time, git knows which entries to distrust.
	err = treecopy.File(index, ownIndex)
	if options.ForDiff && errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if err != nil {
		return Git{}, Skipped{}, err
	}

	g = g.With(
		"GIT_INDEX_FILE="+ownIndex,
		"GIT_OBJECT_DIRECTORY="+ownObjects,
		// Unquoted, a path would end at its first colon.
		`GIT_ALTERNATE_OBJECT_DIRECTORIES="`+configEscaper.Replace(objects)+`"`)
	// A split index would write its shared half into the repository.
	g = g.WithoutHooks().WithSetting("core.splitIndex", "false")
	add := g.AddAll
	if options.ForDiff {
		add = g.addNames
	}
	skipped, err := add(ctx, options.Excluded)
	return g, skipped, err
}

func (g Git) indexAndObjects(ctx context.Context) (index, objects string, err error) {
	both, err := g.Text(ctx, "rev-parse", "--path-format=absolute", "--git-path", "index", "--git-path", "objects")
	index, objects, _ = strings.Cut(both, "\n")
	if err != nil || !strings.Contains(objects, "\n") {
		return index, objects, err
	}
	// A name holds a newline, so only one answer at a time can be read.
	index, err = g.Text(ctx, "rev-parse", "--path-format=absolute", "--git-path", "index")
	return index, strings.TrimPrefix(both, index+"\n"), err
}
