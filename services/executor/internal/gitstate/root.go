package gitstate

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// Root returns the top of the tree that holds dir: its work tree, unless it has
// none or is ignored there, and else dir itself.
func Root(ctx context.Context, g git.Git, dir string) (string, error) {
	if !filepath.IsAbs(dir) {
		return "", apierr.Invalid("%q is not an absolute path", dir)
	}
	info, err := os.Stat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", apierr.New(apierr.NotFound, "%s does not exist; check the path", dir)
	case err != nil:
		return "", err
	case !info.IsDir():
		return "", apierr.Invalid("%s is not a directory", dir)
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return "", err
	}
	top, found := NearestGit(dir)
	if !found || top == dir {
		return dir, nil
	}
	if repo, err := RepositoryAt(ctx, g, top); err != nil || !repo.Exists() {
		return dir, err
	}
	rel, err := filepath.Rel(top, dir)
	if err != nil {
		return "", err
	}
	if !tree.Writable(filepath.ToSlash(rel)) {
		return "", apierr.Invalid("%s is inside a .git directory; name one in the work tree", dir)
	}
	switch err := g.In(top).Run(ctx, "-c", "core.fsmonitor=false", "check-ignore", "-q", "./"+filepath.ToSlash(rel)); {
	case err == nil:
		return dir, nil
	case git.ExitCode(err) == 1:
		return top, nil
	default:
		return "", unusable(top, err)
	}
}

// NearestGit returns the first directory from dir upwards that has a .git.
func NearestGit(dir string) (string, bool) {
	for !hasGit(dir) {
		parent := filepath.Dir(dir)
		if parent == dir {
			return "", false
		}
		dir = parent
	}
	return dir, true
}

func hasGit(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}

// Repository is where git keeps what it knows of a work tree.
type Repository struct {
	// GitDir has HEAD and the index. CommonDir has the objects and refs, and is
	// another directory only for a linked worktree.
	GitDir, CommonDir string
}

// Exists reports whether r is not the zero Repository.
func (r Repository) Exists() bool { return r.GitDir != "" }

// RepositoryAt returns the repository whose work tree begins at dir, or the zero one.
func RepositoryAt(ctx context.Context, g git.Git, dir string) (Repository, error) {
	if !hasGit(dir) {
		return Repository{}, nil
	}
	// Git is left to find the repository, since only then does it check who owns it.
	g = g.In(dir).With("GIT_CEILING_DIRECTORIES=" + filepath.Dir(dir))
	out, err := g.Text(ctx, "rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir")
	if isNoRepository(err) {
		return Repository{}, nil
	} else if err != nil {
		return Repository{}, unusable(dir, err)
	}
	gitDir, commonDir, _ := strings.Cut(out, "\n")
	if strings.Contains(commonDir, "\n") {
		// A name holds a newline, so only one answer at a time can be read.
		if gitDir, err = g.Text(ctx, "rev-parse", "--absolute-git-dir"); err != nil {
			return Repository{}, unusable(dir, err)
		}
		commonDir = strings.TrimPrefix(out, gitDir+"\n")
	}
	return Repository{GitDir: filepath.Clean(gitDir), CommonDir: filepath.Clean(commonDir)}, nil
}

// isNoRepository goes by git's words: a repository that it cannot read, which
// must not pass for a plain directory, gives the same exit code.
func isNoRepository(err error) bool {
	exit, ok := errors.AsType[*git.ExitError](err)
	return ok && (bytes.Contains(exit.Stderr, []byte("not a git repository")) || bytes.Contains(exit.Stderr, []byte("invalid gitfile format")))
}

func unusable(dir string, err error) error {
	if exit, ok := errors.AsType[*git.ExitError](err); ok {
		reason, _, _ := bytes.Cut(exit.Stderr, []byte("\n"))
		return apierr.Fault(apierr.RepositoryUnusable, exit.Stderr, "git cannot read %s (%s); repair that and try again", dir, reason)
	}
	return err
}
