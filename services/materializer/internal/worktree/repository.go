// Package worktree gives a task a git worktree on a branch of its own. It asks
// git about state and never reads its prose, which has one message for five causes.
package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/apierr"
	"github.com/recoup/recoup/internal/git"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// Repository is a user's repository. Its checkout is only ever read.
type Repository struct {
	// Top is the top of its checkout, or the repository itself if it is bare.
	Top       string
	commonDir string
	git       git.Git
}

// OpenRepository finds the repository that holds a path.
func OpenRepository(ctx context.Context, g git.Git, path string) (*Repository, error) {
	if !filepath.IsAbs(path) {
		return nil, apierr.Invalid("the repository %q is not an absolute path", path)
	}
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return nil, apierr.Fault(apierr.SourceMissing, nil, "there is no directory %s; check the path", path)
	} else if err != nil {
		return nil, apierr.Fault(apierr.RepositoryUnusable, nil, "cannot read the repository: %v", err)
	}
	r := &Repository{git: g.In(path)}
	var err error
	if r.commonDir, err = r.git.Text(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir"); err != nil {
		return nil, fault(err, apierr.RepositoryUnusable, "%s is not a git repository that git will open; run `git status` there to see why, or `git init` to make one", path)
	}
	if r.Top, err = r.git.Text(ctx, "rev-parse", "--show-toplevel"); git.ExitCode(err) > 0 {
		r.Top, err = r.commonDir, nil
	}
	return r, err
}

// fault gives a category to git's own failure, and passes any other error on.
func fault(err error, category commonv1.FailureCategory, format string, args ...any) error {
	if exit, ok := errors.AsType[*git.ExitError](err); ok {
		return apierr.Fault(category, exit.Stderr, format, args...)
	}
	return err
}

// Dirty reports whether the checkout is known to have uncommitted changes.
func (r *Repository) Dirty(ctx context.Context) bool {
	status, err := r.git.Text(ctx, "status", "--porcelain")
	return err == nil && status != ""
}

// Base is what a worktree starts from.
type Base struct {
	// Ref is empty for a commit that was not named by a ref.
	Ref    string `json:"ref,omitempty"`
	Commit string `json:"commit"`
}

func (b Base) String() string {
	if b.Ref == "" {
		return fmt.Sprintf("%.8s", b.Commit)
	}
	return fmt.Sprintf("%s at %.8s", strings.TrimPrefix(b.Ref, "refs/heads/"), b.Commit)
}

// Plan decides on a worktree at path, and changes nothing. An empty base is HEAD.
func (r *Repository) Plan(ctx context.Context, base, path, name string) (Worktree, error) {
	w := Worktree{CommonDir: r.commonDir, Path: path}
	var err error
	if w.Base, err = r.resolve(ctx, base); err != nil {
		return w, err
	}
	w.Branch, err = r.freeBranch(ctx, name)
	return w, err
}

func (r *Repository) resolve(ctx context.Context, base string) (Base, error) {
	candidates := []string{"HEAD"}
	if base != "" {
		remotes, err := r.git.Text(ctx, "remote")
		if err != nil {
			return Base{}, err
		}
		candidates = []string{"refs/heads/" + base, base}
		for remote := range strings.FieldsSeq(remotes) {
			candidates = append(candidates, "refs/remotes/"+remote+"/"+base)
		}
	}
	for _, name := range candidates {
		commit, err := r.git.Text(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", name+"^{commit}")
		if git.ExitCode(err) == 1 {
			continue
		} else if err != nil {
			return Base{}, fault(err, apierr.RepositoryUnusable, "git cannot read %s in %s; run `git fsck` there", name, r.Top)
		}
		ref, err := r.git.Text(ctx, "rev-parse", "--quiet", "--verify", "--symbolic-full-name", "--end-of-options", name)
		if !strings.HasPrefix(ref, "refs/") {
			ref = ""
		}
		return Base{Ref: ref, Commit: commit}, err
	}
	if base == "" {
		return Base{}, apierr.Fault(apierr.RepositoryEmpty, nil, "%s has no commit to start from; make one, and try again", r.Top)
	}
	return Base{}, apierr.Fault(apierr.BaseBranchMissing, nil, "%s has no branch, tag or commit %q; check the name, or fetch it", r.Top, base)
}

// freeBranch returns a name that no branch has, nor has as a directory of its own name.
func (r *Repository) freeBranch(ctx context.Context, name string) (string, error) {
	out, err := r.git.Text(ctx, "for-each-ref", "--format=%(refname:strip=2)", "refs/heads/")
	if err != nil {
		return "", fault(err, apierr.RepositoryUnusable, "git cannot list the branches of %s; run `git fsck` there", r.Top)
	}
	branches := strings.Fields(strings.ToLower(out))
	first := "recoup/" + name
	if slices.Contains(branches, "recoup") {
		first = "recoup-" + name
	}
	branch := first
	for n := 2; slices.ContainsFunc(branches, func(b string) bool { return b == branch || strings.HasPrefix(b, branch+"/") }); n++ {
		branch = fmt.Sprintf("%s-%d", first, n)
	}
	return branch, nil
}
