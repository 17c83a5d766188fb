package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/host/treecopy"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/services/materializer/internal/repository"
)

const (
	includeFile     = ".worktreeinclude"
	maxIncludeBytes = 2 << 30
)

func hasIncludeFile(repo *repository.Repository) bool {
	_, err := os.Stat(filepath.Join(repo.Checkout, includeFile))
	return err == nil && repo.Checkout != ""
}

// includedFiles returns the files that the checkout both ignores and names in includeFile.
func includedFiles(ctx context.Context, repo *repository.Repository) ([]string, error) {
	if !hasIncludeFile(repo) {
		return nil, nil
	}
	g := repo.Git().In(repo.Checkout)
	named, err := g.Text(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-from="+includeFile)
	if err != nil {
		return nil, git.Quote(err, apierr.SetupFailed, "git cannot read %s in %s", includeFile, repo.Checkout)
	}
	var ignored strings.Builder
	if err := g.Pipe(ctx, strings.NewReader(named), &ignored, "check-ignore", "-z", "--stdin"); err != nil && git.ExitCode(err) != 1 {
		return nil, err
	}
	return strings.FieldsFunc(ignored.String(), func(r rune) bool { return r == 0 }), nil
}

// include copies the included files, and reports whether there were any.
func (w *Worktree) include(ctx context.Context, op *operation.Op, repo *repository.Repository) (bool, error) {
	names, err := includedFiles(ctx, repo)
	if err != nil || !hasIncludeFile(repo) {
		return false, err
	}
	to, err := os.OpenRoot(w.Path)
	if err != nil {
		return false, err
	}
	defer to.Close()
	var files, size int64
	for _, name := range names {
		from := filepath.Join(repo.Checkout, name)
		info, err := os.Lstat(from)
		if err != nil {
			continue // It has just been deleted.
		}
		if size += info.Size(); size > maxIncludeBytes {
			return false, apierr.Fault(apierr.SetupFailed, nil, "%s names over 2 GiB of files; name less, and let --setup make the rest", includeFile)
		}
		// A file that the base has stays as it is, and a nested repository stays behind.
		err = treecopy.Into(to, name, from)
		if err != nil && !errors.Is(err, fs.ErrExist) && !errors.Is(err, treecopy.ErrNotRegular) {
			return false, fmt.Errorf("copying what %s names: %w", includeFile, err)
		}
		files++
	}
	if files == 0 {
		op.Notef("%s names none of your ignored files, so none was copied.", includeFile)
		return false, nil
	}
	op.Notef("%s names %d of the ignored files, which are now in the worktree.", includeFile, files)
	return true, nil
}
