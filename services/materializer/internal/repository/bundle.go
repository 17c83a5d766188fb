package repository

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
)

const (
	bundleRef = "refs/heads/carried"
	// receivedRefs are a mirror's, one for each commit that it was sent.
	receivedRefs = "refs/recoup/carried/"
)

// Tips returns the newest commits that the repository's refs point to: all of
// them, or those that came from its remotes or from another host.
func (r *Repository) Tips(ctx context.Context, remoteOnly bool) ([]string, error) {
	args := []string{"for-each-ref", "--sort=-committerdate", "--count=1000", "--format=%(objectname)"}
	if remoteOnly {
		args = append(args, "refs/remotes/", receivedRefs)
	}
	out, err := r.git.Text(ctx, args...)
	return strings.Fields(out), r.unusable(err)
}

// Bundle is a commit that is ready to be written as a git bundle.
type Bundle struct {
	Commit  string
	Shallow []string
	// CheckoutID is set for all the work in a checkout.
	CheckoutID string

	dir string
	git git.Git
}

// PrepareBundle takes a commit, or with none, all the work in the checkout but the excluded
// paths. What is uncommitted gets a commit with the message, if one is given.
// A bundle needs a ref, so that is made in a repository that only borrows this one's objects.
func (r *Repository) PrepareBundle(ctx context.Context, commit, message string, excluded ...string) (_ *Bundle, err error) {
	b := &Bundle{Commit: commit}
	if b.dir, err = r.git.MkdirTemp("bundle"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			b.Close()
		}
	}()
	b.git = r.git.In(b.dir).With("GIT_DIR=" + b.dir)
	shallow, _ := os.ReadFile(filepath.Join(r.CommonDir, "shallow")) // Most have no such file.
	b.Shallow = strings.Fields(string(shallow))
	if err := errors.Join(
		b.git.Run(ctx, "init", "--quiet", "--bare", "--template=", "--object-format="+r.objectFormat(ctx)),
		os.WriteFile(filepath.Join(b.dir, "objects", "info", "alternates"), []byte(filepath.Join(r.CommonDir, "objects")+"\n"), 0o600),
		appendShallow(b.dir, b.Shallow),
	); err != nil {
		return nil, err
	}
	if commit == "" {
		if b.Commit, err = r.commitWork(ctx, b.dir, message, excluded); err != nil {
			return nil, git.Quote(err, apierr.RepositoryUnusable, "git cannot read the work in %s", r.Name)
		}
		// Git writes a worktree's .git when it makes the worktree.
		made, err := os.Lstat(filepath.Join(r.Checkout, ".git"))
		if err != nil {
			return nil, err
		}
		b.CheckoutID = hash(r.Checkout, fmt.Sprint(made.ModTime().UnixNano()))
	}
	return b, b.git.Run(ctx, "update-ref", bundleRef, b.Commit)
}

func (r *Repository) objectFormat(ctx context.Context) string {
	return cmp.Or(r.config(ctx, "extensions.objectFormat"), "sha1")
}

// BundleFault says why a bundle could not be written.
func (r *Repository) BundleFault(ctx context.Context, err error) error {
	if err != nil && r.git.Run(ctx, "config", "--get-regexp", `^remote\..*\.promisor$`) == nil {
		return git.Fault(err, apierr.RepositoryUnusable,
			"%s is a partial clone, and a bundle needs all of its history; run `git fetch --refetch --no-filter` there, or give its URL as the source", r.Name)
	}
	return git.Quote(err, apierr.RepositoryUnusable, "git cannot bundle the commits of %s", r.Name)
}

// commitWork makes a commit on top of HEAD, with an index and objects of its own.
func (r *Repository) commitWork(ctx context.Context, dir, message string, excluded []string) (string, error) {
	head, err := r.git.Text(ctx, "rev-parse", "HEAD")
	if err != nil {
		return "", err
	}
	g, _, err := r.git.Capture(ctx, dir, git.CaptureOptions{Excluded: excluded})
	if err != nil {
		return "", err
	}
	tree, err := g.Text(ctx, "write-tree")
	if err != nil {
		return "", err
	}
	commit, err := g.CommitAsRecoup(ctx, tree, head, cmp.Or(message, "Work that was not committed"))
	return cmp.Or(commit, head), err
}

// beyond returns the arguments that name the bundle's commits, less what the known ones reach.
func (b *Bundle) beyond(ctx context.Context, known []string) ([]string, error) {
	var present strings.Builder
	if err := b.git.Pipe(ctx, strings.NewReader(strings.Join(known, "\n")), &present, "cat-file", "--batch-check=%(objecttype) ^%(objectname)"); err != nil {
		return nil, err
	}
	args := []string{bundleRef}
	for line := range strings.Lines(present.String()) {
		if exclusion, ok := strings.CutPrefix(strings.TrimSpace(line), "commit "); ok {
			args = append(args, exclusion)
		}
	}
	return args, nil
}

// HasLFS reports whether a commit that is not known changes a Git LFS pointer.
func (b *Bundle) HasLFS(ctx context.Context, known []string) (bool, error) {
	args, err := b.beyond(ctx, known)
	if err != nil {
		return false, err
	}
	found, err := b.git.Text(ctx, append([]string{"log", "-1", "--format=%H", "--no-textconv", "--diff-filter=d", "-G^oid sha256:[0-9a-f]{64}$"}, args...)...)
	return found != "", err
}

// HasOtherWork reports whether a stash or a branch has a commit that neither the
// bundle nor a known commit reaches. The task's other worktrees answer for their own branches.
func (r *Repository) HasOtherWork(ctx context.Context, b *Bundle, known []string) (bool, error) {
	listing, err := r.git.Text(ctx, "for-each-ref", "--format=%(objectname) %(worktreepath)", "refs/heads/", "refs/stash")
	if err != nil {
		return false, err
	}
	args, err := b.beyond(ctx, append(slices.Clip(known), b.Commit))
	if err != nil {
		return false, err
	}
	for line := range strings.Lines(listing) {
		if tip, checkout, _ := strings.Cut(strings.TrimSpace(line), " "); filepath.Dir(checkout) != filepath.Dir(r.Checkout) {
			args = append(args, tip)
		}
	}
	found, err := b.git.Text(ctx, append([]string{"rev-list", "-1"}, args...)...)
	return found != "", err
}

// Write writes the bundle, less what the known commits reach. That may be all of it.
func (b *Bundle) Write(ctx context.Context, known []string, out io.Writer) error {
	args, err := b.beyond(ctx, known)
	if err != nil {
		return err
	}
	if first, err := b.git.Text(ctx, append([]string{"rev-list", "-1"}, args...)...); first == "" {
		return err
	}
	return b.git.Pipe(ctx, nil, out, append([]string{"bundle", "create", "--quiet", "-"}, args...)...)
}

// Close removes what Pack made.
func (b *Bundle) Close() { os.RemoveAll(b.dir) }

func appendShallow(gitDir string, commits []string) error {
	if len(commits) == 0 {
		return nil
	}
	old, _ := os.ReadFile(filepath.Join(gitDir, "shallow"))
	all := slices.Compact(slices.Sorted(slices.Values(append(strings.Fields(string(old)), commits...))))
	return os.WriteFile(filepath.Join(gitDir, "shallow"), []byte(strings.Join(all, "\n")+"\n"), 0o644)
}

// Unpack takes in a bundle, which may be empty, and makes sure that the commit is then whole.
func (r *Repository) Unpack(ctx context.Context, commit string, shallow []string, bundle *os.File) error {
	if err := r.matchFormat(ctx, commit); err != nil {
		return err
	}
	err := r.Locked(ctx, func(g git.Git) error {
		// A user's own repository is never made shallow.
		if r.isMirror {
			if err := appendShallow(r.CommonDir, shallow); err != nil {
				return err
			}
		}
		if info, err := bundle.Stat(); err != nil {
			return err
		} else if info.Size() > 0 {
			if err := g.Run(ctx, "bundle", "unbundle", bundle.Name()); err != nil {
				return err
			}
		}
		if err := g.Run(ctx, "rev-list", "--objects", "--quiet", commit, "--not", "--all"); err != nil || !r.isMirror {
			return err
		}
		return g.Run(ctx, "update-ref", receivedRefs+commit, commit)
	})
	return git.Quote(err, apierr.RepositoryUnusable, "%s cannot take the commits in", r.Name)
}

// PutOnBranch makes a branch for a commit, or moves the one that an earlier pull of
// the same checkout made, and returns its name. Another's may be its work's only copy.
func (r *Repository) PutOnBranch(ctx context.Context, commit, name, checkoutID string) (branch string, err error) {
	// The mark is how a branch is known to be as the last pull left it.
	pullMark := "recoup: pulled from " + hash(checkoutID)
	if !sources.IsBranchName(name) {
		return "", apierr.Invalid("%q is not a name that git takes for a branch", name)
	}
	err = r.Locked(ctx, func(g git.Git) error {
		resolver, err := r.Resolver(ctx, nil)
		if err != nil {
			return err
		}
		checkouts, err := g.Text(ctx, "worktree", "list", "--porcelain")
		for n := 1; err == nil; n++ {
			if branch = name; n > 1 {
				branch = fmt.Sprintf("%s-%d", strings.ReplaceAll(name, "/", "-"), n)
			}
			ref := "refs/heads/" + branch
			last, _ := g.Text(ctx, "reflog", "show", "-1", "--format=%gs", ref, "--") // One that is not there has no log.
			switch tip := resolver.local[ref]; {
			case tip == commit:
				return nil
			case resolver.conflictingBranch(branch) == "", last == pullMark && !slices.Contains(strings.Split(checkouts, "\n"), "branch "+ref):
				return g.Run(ctx, "update-ref", "--create-reflog", "-m", pullMark, ref, commit, tip)
			}
		}
		return err
	})
	return branch, err
}
