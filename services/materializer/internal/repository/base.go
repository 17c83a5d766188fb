package repository

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// Base is what a worktree starts from.
type Base struct {
	// Ref is empty for a commit that was not named by a ref.
	Ref    string
	Commit string
	// Branch is empty for a tag or a commit.
	Branch string
	// Remote is empty if the repository has none.
	Remote string
	// Replaces is the branch that was asked for, if that is gone.
	Replaces string
}

func (b Base) String() string {
	if b.Ref == "" {
		return fmt.Sprintf("%.8s", b.Commit)
	}
	return fmt.Sprintf("%s at %.8s", strings.SplitN(b.Ref, "/", 3)[2], b.Commit)
}

// Notef tells the user something.
type Notef func(format string, args ...any)

// Resolver answers questions about a repository's branches. It asks the remote at most once.
type Resolver struct {
	*Repository
	// Use is what its notes say that the task does with a base.
	Use string
	// OffersOnlyLocal keeps it from offering a base that a task could not land on.
	OffersOnlyLocal bool

	notef   Notef
	local   refs
	remotes []string
	remote  string

	asked   bool
	live    advertisement
	liveErr error
}

// Resolver reads the repository's refs as they are now.
func (r *Repository) Resolver(ctx context.Context, notef Notef) (*Resolver, error) {
	local, err := r.refs(ctx)
	if err != nil {
		return nil, err
	}
	remotes, err := r.remotes(ctx)
	return &Resolver{Repository: r, Use: "starts from", notef: notef, local: local, remotes: remotes, remote: r.choose(ctx, remotes)}, err
}

// askOnce leaves live empty for a repository with no remote.
func (r *Resolver) askOnce(ctx context.Context, others ...string) error {
	if !r.asked && r.remote != "" {
		r.asked = true
		r.live, r.liveErr = r.ask(ctx, r.remote, others...)
	}
	return r.liveErr
}

func (r *Resolver) tracking(branch string) string { return "refs/remotes/" + r.remote + "/" + branch }

var revision = regexp.MustCompile(`^[0-9a-f]{7,64}$|[~^]`)

// Resolve settles a base. One that is known to have existed and is gone heals to
// the default branch, unless strict.
func (r *Resolver) Resolve(ctx context.Context, name string, strict bool) (Base, error) {
	if name == sources.Head && !r.isMirror {
		return r.head(ctx)
	} else if name == "" || name == sources.Head {
		return r.defaultBase(ctx)
	}
	branch, remoteOnly := r.split(name)
	tag := "refs/tags/" + strings.TrimPrefix(name, "refs/tags/")
	if r.local["refs/heads/"+branch] == "" && r.local[r.tracking(branch)] == "" && !r.isMirror {
		if r.local[tag] != "" {
			return r.at(ctx, tag, "")
		} else if commit, err := r.Commit(ctx, name); revision.MatchString(name) && commit != "" || err != nil {
			return Base{Commit: commit, Remote: r.remote}, err
		}
	}

	if err := r.askOnce(ctx, tag); err != nil {
		return r.cached(ctx, branch, remoteOnly, err)
	}
	switch {
	case r.live.refs["refs/heads/"+branch] != "" || r.local["refs/heads/"+branch] != "" && !remoteOnly:
		return r.branch(ctx, branch, remoteOnly)
	case r.live.refs[tag] != "" && r.local[tag] != "" && !r.isMirror:
		return r.at(ctx, tag, "") // A fetch would move the user's own tag.
	case r.live.refs[tag] != "":
		if err := r.fetch(ctx, r.remote, tag, tag, r.live.refs[tag]); err != nil {
			return Base{}, err
		}
		return r.at(ctx, tag, "")
	case sources.IsCommit(name) && r.remote != "" && r.fetch(ctx, r.remote, name, "refs/recoup/"+name, name) == nil:
		return Base{Commit: name, Remote: r.remote}, nil
	}
	return r.missing(ctx, branch, strict)
}

// ResolveCached settles a branch by what the repository knows, and asks no remote.
func (r *Resolver) ResolveCached(ctx context.Context, name string) (Base, error) {
	branch, remoteOnly := r.split(name)
	isLocal := r.local["refs/heads/"+branch] != ""
	switch {
	case r.local[r.tracking(branch)] != "":
		return r.newer(ctx, branch, isLocal && !remoteOnly)
	case isLocal:
		return r.at(ctx, "refs/heads/"+branch, branch)
	}
	return Base{}, apierr.Fault(apierr.BaseBranchMissing, nil, "%s no longer has the branch %s", r.Name, branch)
}

// split reads a branch's name, which may begin with a remote's and so choose it.
func (r *Resolver) split(name string) (branch string, remoteOnly bool) {
	if branch, ok := strings.CutPrefix(name, "refs/heads/"); ok || r.local["refs/heads/"+name] != "" {
		return branch, false
	}
	for _, remote := range r.remotes {
		if branch, ok := strings.CutPrefix(strings.TrimPrefix(name, "refs/remotes/"), remote+"/"); ok {
			r.remote = remote
			return branch, true
		}
	}
	return name, false
}

func (r *Resolver) at(ctx context.Context, ref, branch string) (Base, error) {
	commit, err := r.Commit(ctx, ref)
	if err == nil && commit == "" {
		err = apierr.Fault(apierr.RepositoryUnusable, nil, "%s of %s does not lead to a commit that git can read; run `git fsck` there", ref, r.Name)
	}
	if err == nil && branch != "" {
		// Without the record, a later launch only takes this base for a typo.
		if os.MkdirAll(filepath.Dir(r.seenFile(branch)), 0o700) == nil {
			_ = os.WriteFile(r.seenFile(branch), nil, 0o600)
		}
	}
	return Base{Ref: ref, Commit: commit, Branch: branch, Remote: r.remote}, err
}

func (r *Resolver) seenFile(branch string) string {
	return filepath.Join(r.store.Dir, "bases", "v1", hash(r.CommonDir, branch))
}

func (r *Resolver) head(ctx context.Context) (Base, error) {
	ref, _ := r.git.Text(ctx, "symbolic-ref", "--quiet", "HEAD") // Detached, it has none.
	if r.local[ref] != "" {
		return r.at(ctx, ref, strings.TrimPrefix(ref, "refs/heads/"))
	}
	commit, err := r.Commit(ctx, "HEAD")
	if err != nil || commit != "" {
		return Base{Commit: commit, Remote: r.remote}, err
	}
	if ref == "" {
		return Base{}, apierr.Fault(apierr.RepositoryUnusable, nil, "the HEAD of %s is damaged; run `git fsck` there", r.Name)
	}
	return Base{}, r.withAlternatives(apierr.Fault(apierr.RepositoryEmpty, nil, "%s has no commit to start from; make one, and try again", r.Name))
}

// branch is for one that exists. The remote's tip wins, unless the local branch is ahead of it.
func (r *Resolver) branch(ctx context.Context, name string, remoteOnly bool) (Base, error) {
	ref := "refs/heads/" + name
	tip, mine := r.live.refs[ref], r.local[ref]
	if tip == "" {
		return r.at(ctx, ref, name)
	}
	if err := r.fetch(ctx, r.remote, ref, r.tracking(name), tip); err != nil {
		return r.cached(ctx, name, remoteOnly, err)
	}
	return r.newer(ctx, name, mine != "" && mine != tip && !remoteOnly)
}

func (r *Resolver) newer(ctx context.Context, name string, compare bool) (Base, error) {
	mine, theirs := "refs/heads/"+name, r.tracking(name)
	// A mirror's own branches are other tasks'.
	if compare && !r.isMirror {
		if r.git.Run(ctx, "merge-base", "--is-ancestor", theirs, mine) == nil {
			return r.at(ctx, mine, name)
		} else if r.git.Run(ctx, "merge-base", "--is-ancestor", mine, theirs) != nil {
			r.notef("Your branch %s and the remote's have diverged. The task %s the remote's.", name, r.Use)
		}
	}
	return r.at(ctx, theirs, name)
}

// cached is for a remote that could not say, which never means that a branch is missing.
func (r *Resolver) cached(ctx context.Context, name string, remoteOnly bool, cause error) (base Base, err error) {
	hasLocal := r.local["refs/heads/"+name] != "" && !remoteOnly && !r.isMirror
	switch category := apierr.FaultOf(cause).GetCategory(); {
	case category != apierr.RemoteUnreachable && category != apierr.RemoteAuthFailed:
		return base, cause
	// Whoever is refused by the remote must not get its files from another's fetch.
	case r.local[r.tracking(name)] != "" && (category == apierr.RemoteUnreachable || hasLocal):
		base, err = r.newer(ctx, name, hasLocal)
	case hasLocal:
		base, err = r.at(ctx, "refs/heads/"+name, name)
	default:
		return base, r.withAlternatives(cause)
	}
	r.notef("Warning: %s. The task %s the cached %s, which may be out of date.", apierr.From(cause).Message, r.Use, base)
	return base, err
}

func (r *Resolver) missing(ctx context.Context, name string, strict bool) (Base, error) {
	_, seenErr := os.Stat(r.seenFile(name))
	switch known := r.local[r.tracking(name)] != "" || seenErr == nil; {
	case len(r.branches()) == 0 || known && !strict && r.defaultBranch() != "":
		base, err := r.defaultBase(ctx)
		base.Replaces = name
		return base, err
	case known:
		return Base{}, r.withAlternatives(apierr.Fault(apierr.BaseBranchMissing, nil, "the branch %q is gone from %s; choose another base", name, r.Name))
	}
	return Base{}, r.withAlternatives(apierr.Fault(apierr.BaseBranchMissing, nil, "%s has no branch, tag or commit %q; the nearest names are %s",
		r.Name, name, strings.Join(sources.Nearest(name, r.branches()), ", ")))
}

func (r *Resolver) defaultBase(ctx context.Context) (Base, error) {
	if err := r.askOnce(ctx); err != nil {
		return Base{}, r.withAlternatives(err)
	}
	switch name := r.defaultBranch(); {
	case name != "":
		return r.branch(ctx, name, r.live.head != "")
	case len(r.branches()) == 0:
		return Base{}, apierr.Fault(apierr.RepositoryEmpty, nil, "%s has no commit to start from; make one, and try again", r.Name)
	}
	return Base{}, r.withAlternatives(apierr.Fault(apierr.DefaultUnresolved, nil, "%s has no default branch; choose a base", r.Name))
}

// defaultBranch never goes by a cached origin/HEAD, which a fetch does not refresh.
func (r *Resolver) defaultBranch() string {
	if r.liveErr != nil || len(r.live.refs) > 0 || r.remote != "" && !r.asked {
		return r.live.head
	}
	for _, name := range []string{"main", "master"} {
		if r.local["refs/heads/"+name] != "" {
			return name
		}
	}
	return ""
}

// branches returns the names that Resolve would take as they are.
func (r *Resolver) branches() []string {
	names := r.live.refs.under("refs/heads/")
	if !r.isMirror {
		names = append(names, r.local.under("refs/heads/")...)
	}
	if r.liveErr != nil && apierr.FaultOf(r.liveErr).GetCategory() == apierr.RemoteUnreachable {
		names = append(names, r.local.under(r.tracking(""))...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// withAlternatives says which other bases would work.
func (r *Resolver) withAlternatives(err error) error {
	if !apierr.Is(err, apierr.Faulted) {
		return err
	}
	return apierr.Amend(err, func(f *commonv1.Fault) {
		names, defaultBranch := r.offered()
		f.HasDefaultBranch, f.HasBranches = defaultBranch != "", len(names) > 0
	})
}

// offered returns the bases to choose from, and the default if it is one of them.
func (r *Resolver) offered() (names []string, defaultBranch string) {
	names, defaultBranch = r.branches(), r.defaultBranch()
	if !r.OffersOnlyLocal {
		return names, defaultBranch
	}
	isNotLocal := func(name string) bool { return r.local["refs/heads/"+name] == "" }
	if isNotLocal(defaultBranch) {
		defaultBranch = ""
	}
	return slices.DeleteFunc(names, isNotLocal), defaultBranch
}

// Branches returns the possible bases, and the default among them.
func (r *Resolver) Branches(ctx context.Context) (names []string, defaultBranch string, err error) {
	if err := r.askOnce(ctx); err != nil && len(r.branches()) == 0 {
		return nil, "", err
	}
	names, defaultBranch = r.offered()
	return names, defaultBranch, nil
}
