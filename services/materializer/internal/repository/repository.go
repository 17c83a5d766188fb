// Package repository opens the repositories that tasks start from, and settles
// what to start from. It asks git about state, and reads its prose only where
// there is no other way: git has one message for five causes.
package repository

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
)

// Store is what a host keeps about repositories: mirrors of remote ones, and
// which branches have been launched from.
type Store struct {
	Dir string
}

// Repository is a user's repository, whose checkout is only ever read, or a mirror.
type Repository struct {
	// Name is its URL, the top of its checkout, or itself if it is bare.
	Name string
	// Checkout is empty if it has none.
	Checkout  string
	CommonDir string

	isMirror bool
	store    Store
	git      git.Git
}

// Open finds the repository that holds a path, or the mirror of a URL.
func (s Store) Open(ctx context.Context, g git.Git, place string) (*Repository, error) {
	if sources.IsURL(place) {
		return s.mirrorOfURL(ctx, g, place)
	}
	if info, err := os.Stat(place); errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return nil, apierr.Fault(apierr.SourceMissing, nil, "there is no directory %s; check the path", place)
	} else if err != nil {
		return nil, apierr.Fault(apierr.RepositoryUnusable, nil, "cannot read the repository: %v", err)
	}
	r := &Repository{store: s, git: g.In(place)}
	// In a bare repository, git answers the first question and fails at the second.
	out, err := r.git.Text(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir", "--show-toplevel")
	r.CommonDir, r.Checkout, _ = strings.Cut(out, "\n")
	if r.CommonDir == "" {
		if git.StderrContains(err, "not a git repository (or any") {
			return nil, git.Fault(err, apierr.RepositoryUnusable, "%s is not a git repository; run `git init` there to make one", place)
		}
		return nil, git.Quote(err, apierr.RepositoryUnusable, "git will not open %s", place)
	}
	r.CommonDir, r.Name = filepath.Clean(r.CommonDir), filepath.Clean(r.CommonDir)
	if r.Checkout != "" {
		r.Checkout, r.Name = filepath.Clean(r.Checkout), filepath.Clean(r.Checkout)
	}
	return r, nil
}

// At returns the repository of a worktree that Recoup has made.
func At(g git.Git, commonDir string) *Repository {
	return &Repository{Name: commonDir, CommonDir: commonDir, git: g.In(commonDir).With("GIT_DIR=" + commonDir)}
}

func hash(parts ...string) string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}

// mirrorOfURL begins empty. A launch fetches only the branch that it needs.
func (s Store) mirrorOfURL(ctx context.Context, g git.Git, url string) (*Repository, error) {
	r, err := s.Mirror(ctx, g.WithCredentials(url, sources.SecretVariable(url)), url)
	if err != nil {
		return nil, err
	}
	return r, r.SetOrigin(ctx, url)
}

// Mirror returns the mirror of a repository that is elsewhere.
func (s Store) Mirror(ctx context.Context, g git.Git, name string) (*Repository, error) {
	r := At(g, filepath.Join(s.Dir, "mirrors", hash(name)+".git"))
	r.Name, r.store, r.isMirror = name, s, true
	if err := os.MkdirAll(r.CommonDir, 0o700); err != nil || r.config(ctx, "core.bare") == "true" {
		return r, err
	}
	// With these formats, whatever the user's defaults are, matchFormat can still change the first.
	return r, r.Locked(ctx, func(g git.Git) error {
		return g.With("GIT_DEFAULT_REF_FORMAT=files").Run(ctx, "init", "--quiet", "--bare", "--object-format=sha1")
	})
}

// matchFormat makes a mirror that is still empty a SHA-256 repository, if that is the kind
// of id that it is about to be given. Only the first id tells, since a mirror is not cloned.
func (r *Repository) matchFormat(ctx context.Context, id string) error {
	const sha256Length = 64
	if !r.isMirror || len(id) != sha256Length || r.objectFormat(ctx) == "sha256" {
		return nil
	}
	return r.Locked(ctx, func(g git.Git) error {
		if first, err := g.Text(ctx, "for-each-ref", "--count=1"); first != "" || err != nil {
			return err
		}
		// Git refuses the extension in a repository of version 0, so the order matters.
		if err := g.Run(ctx, "config", "core.repositoryFormatVersion", "1"); err != nil {
			return err
		}
		return g.Run(ctx, "config", "extensions.objectFormat", "sha256")
	})
}

// SetOrigin gives a mirror its remote, if there is one.
func (r *Repository) SetOrigin(ctx context.Context, url string) error {
	if url == "" || r.config(ctx, "remote.origin.url") == url {
		return nil
	}
	return r.Locked(ctx, func(g git.Git) error {
		return errors.Join(
			g.Run(ctx, "config", "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*"),
			g.Run(ctx, "config", "remote.origin.url", url))
	})
}

// SetFork gives a mirror the remote that its branches are pushed to, if that is another than its origin.
func (r *Repository) SetFork(ctx context.Context, url string) error {
	if url == r.config(ctx, "remote.fork.url") {
		return nil
	}
	return r.Locked(ctx, func(g git.Git) error {
		if url == "" {
			return g.Run(ctx, "remote", "remove", "fork") // This also unsets remote.pushDefault.
		}
		return errors.Join(
			g.Run(ctx, "config", "remote.fork.fetch", "+refs/heads/*:refs/remotes/fork/*"),
			g.Run(ctx, "config", "remote.pushDefault", "fork"),
			g.Run(ctx, "config", "remote.fork.url", url))
	})
}

// Git runs commands in the repository.
func (r *Repository) Git() git.Git { return r.git }

// Locked runs work while no other Recoup process fetches, or adds or removes a
// worktree: git would read their half-written files, and fail.
func (r *Repository) Locked(ctx context.Context, work func(git.Git) error) error {
	lock := flock.New(filepath.Join(r.CommonDir, "recoup.lock"), flock.SetPermissions(0o666))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); errors.Is(err, fs.ErrPermission) {
		return apierr.Fault(apierr.RepositoryUnusable, nil, "%s cannot be written to, and a worktree is recorded there; use a clone of your own", r.CommonDir)
	} else if err != nil {
		return err
	}
	defer lock.Close()
	return work(r.git)
}

// config returns "" for a key that is not set.
func (r *Repository) config(ctx context.Context, key string) string {
	value, _ := r.git.Text(ctx, "config", "--get", key)
	return value
}

// Dirty reports whether the checkout is known to have uncommitted changes.
func (r *Repository) Dirty(ctx context.Context) bool {
	status, err := r.git.Text(ctx, "status", "--porcelain", "--untracked-files=normal")
	return err == nil && status != ""
}

// Commit returns the commit that a revision names, or "" if there is none.
func (r *Repository) Commit(ctx context.Context, revision string) (string, error) {
	commit, err := r.git.Text(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", revision+"^{commit}")
	if git.ExitCode(err) == 1 {
		return "", nil
	}
	return commit, r.unusable(err)
}

func (r *Repository) unusable(err error) error {
	return git.Quote(err, apierr.RepositoryUnusable, "git cannot read %s", r.Name)
}

// refs has what each branch, remote branch and tag points to, by its full name.
type refs map[string]string

func parseRefs(listing string) refs {
	all := refs{}
	for line := range strings.Lines(listing) {
		if fields := strings.Fields(line); len(fields) == 2 {
			all[fields[1]] = fields[0]
		}
	}
	return all
}

func (r *Repository) refs(ctx context.Context) (refs, error) {
	out, err := r.git.Text(ctx, "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads/", "refs/remotes/", "refs/tags/")
	return parseRefs(out), r.unusable(err)
}

// under returns the names below a prefix.
func (all refs) under(prefix string) (names []string) {
	for ref := range all {
		if name, ok := strings.CutPrefix(ref, prefix); ok && name != sources.Head {
			names = append(names, name)
		}
	}
	return names
}
