package repository

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
)

// conflictingBranch returns a branch that keeps one of this name from being made: the same
// in any letter case, or one of which either would have to be a directory.
func (r *Resolver) conflictingBranch(name string) string {
	names := r.local.under("refs/heads/")
	i := slices.IndexFunc(names, func(other string) bool {
		a, b := strings.ToLower(name)+"/", strings.ToLower(other)+"/"
		return strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
	})
	if i < 0 {
		return ""
	}
	return names[i]
}

// FreeBranch returns a name for a task's branch that is like the wanted one, and that neither
// the repository nor, as last fetched, a remote has. claim may refuse a name too.
func (r *Resolver) FreeBranch(wanted string, claim func(name string) bool) string {
	if other := r.conflictingBranch(wanted); other != "" && len(other) < len(wanted) {
		wanted = strings.ReplaceAll(wanted, "/", "-") // A branch has the name of its folder.
	}
	isOnRemote := func(name string) bool {
		return slices.ContainsFunc(r.remotes, func(remote string) bool { return r.local["refs/remotes/"+remote+"/"+name] != "" })
	}
	branch := wanted
	for n := 2; r.conflictingBranch(branch) != "" || isOnRemote(branch) || !claim(branch); n++ {
		branch = fmt.Sprintf("%s-%d", wanted, n)
	}
	return branch
}

// CheckBranch refuses a name that is taken. An existing branch is never used,
// since the task's commits would move it.
func (r *Resolver) CheckBranch(name string) error {
	if other := r.conflictingBranch(name); other != "" {
		return apierr.Fault(apierr.BranchConflict, nil, "the branch %q cannot be made, because %s has the branch %q; rename or delete that, or choose another name", name, r.Name, other)
	}
	return nil
}

// UseRemoteOf chooses the remote that is a project's. It refuses a repository whose
// remote is plainly another project's, where a branch of the same name means nothing.
func (r *Resolver) UseRemoteOf(ctx context.Context, project sources.Project) error {
	if remote := r.RemoteOf(ctx, project); remote != "" {
		r.remote = remote
		return nil
	}
	if _, isProject := sources.ProjectOf(r.URL(ctx, r.remote)); isProject {
		return apierr.Fault(apierr.SourceMissing, nil, "%s has no remote for %s, where the pull request is; add one", r.Name, project.URL())
	}
	return nil
}

// IsShared reports whether the repository's own branches are no concern of the
// user's, so that a task's may have any name here.
func (r *Resolver) IsShared() bool { return r.isMirror }

// Continue returns the tip of a branch on the remote, if it has one, or else of a
// pull request with this number, which is there even for a fork's.
func (r *Resolver) Continue(ctx context.Context, branch string, pullRequest int) (base Base, found bool, err error) {
	if r.remote == "" {
		return base, false, nil
	}
	if err := r.askOnce(ctx); err != nil {
		base, cacheErr := r.cached(ctx, branch, true, err)
		if cacheErr != nil && pullRequest != 0 {
			return base, false, err
		}
		return base, cacheErr == nil, nil
	}
	if r.live.refs["refs/heads/"+branch] != "" {
		base, err = r.branch(ctx, branch, true)
		return base, true, err
	}
	if pullRequest == 0 {
		return base, false, nil
	}
	ref, to := fmt.Sprintf("refs/pull/%d/head", pullRequest), fmt.Sprintf("refs/recoup/pull/%d", pullRequest)
	ad, err := r.ask(ctx, r.remote, ref)
	if err != nil || ad.refs[ref] == "" {
		return base, false, err
	}
	if err := r.fetch(ctx, r.remote, ref, to, ad.refs[ref]); err != nil {
		return base, false, err
	}
	base, err = r.at(ctx, to, "")
	return base, true, err
}
