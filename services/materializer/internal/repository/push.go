package repository

import (
	"context"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
)

// PushRemote returns the remote that git would push a new branch to, or "" if there is none.
// from is the one that its base is from, and may be gone.
func (r *Repository) PushRemote(ctx context.Context, branch, from string) (string, error) {
	remotes, err := r.remotes(ctx)
	for _, key := range []string{"branch." + branch + ".pushRemote", "remote.pushDefault", "branch." + branch + ".remote"} {
		if name := r.config(ctx, key); slices.Contains(remotes, name) {
			return name, nil
		}
	}
	if !slices.Contains(remotes, from) {
		return r.choose(ctx, remotes), err
	}
	// Git's last resort is origin. That suits a fork, but not another project that merely shares the clone.
	base, isProject := sources.ProjectOf(r.URL(ctx, from))
	if origin, _ := sources.ProjectOf(r.URL(ctx, "origin")); isProject && strings.EqualFold(origin.Name, base.Name) {
		return "origin", nil
	}
	return from, nil
}

// FetchURL returns a remote's URL after any insteadOf, or "".
func (r *Repository) FetchURL(ctx context.Context, remote string) string {
	url, _ := r.git.Text(ctx, "remote", "get-url", "--", remote) // The remote may be gone.
	return url
}

// PushURL returns the first URL that a push to a remote goes to, or "".
func (r *Repository) PushURL(ctx context.Context, remote string) string {
	url, _ := r.git.Text(ctx, "remote", "get-url", "--push", "--", remote) // The remote may be gone.
	return url
}

// RemoteOf returns the remote that is fetched from a project, or "".
func (r *Repository) RemoteOf(ctx context.Context, project sources.Project) string {
	remotes, _ := r.remotes(ctx) // Whatever uses the answer meets the error too.
	for _, remote := range remotes {
		for _, url := range []string{r.URL(ctx, remote), r.FetchURL(ctx, remote)} {
			if found, _ := sources.ProjectOf(url); found.HasNameOf(project) {
				return remote
			}
		}
	}
	return ""
}

// IsChosenForPullRequests reports whether `gh repo set-default` has chosen a remote's own project.
func (r *Repository) IsChosenForPullRequests(ctx context.Context, remote string) bool {
	return r.config(ctx, "remote."+remote+".gh-resolved") == "base"
}

// Tip returns the commit that a branch has now on a remote or at a URL, or "" if there is no such branch.
func (r *Repository) Tip(ctx context.Context, place, branch string) (string, error) {
	ad, err := r.ask(ctx, place)
	return ad.refs["refs/heads/"+branch], err
}

// RemoteRef returns the commit that any ref has now on a remote or at a URL, or "" if there is no such ref.
func (r *Repository) RemoteRef(ctx context.Context, place, ref string) (string, error) {
	ad, err := r.ask(ctx, place, ref)
	return ad.refs[ref], err
}

// FetchBranch fetches a branch from a remote or a URL, and returns the ref that then has it.
func (r *Repository) FetchBranch(ctx context.Context, place, branch string) (ref, commit string, _ error) {
	tip, err := r.Tip(ctx, place, branch)
	if err != nil {
		return "", "", err
	} else if tip == "" {
		return "", "", apierr.Fault(apierr.BaseBranchMissing, nil, "the remote no longer has the branch %s; look at the pull request", branch)
	}
	ref = "refs/remotes/" + place + "/" + branch
	if r.URL(ctx, place) == "" {
		ref = "refs/recoup/" + hash(place) + "/" + branch
	}
	if err := r.fetch(ctx, place, "refs/heads/"+branch, ref, tip); err != nil {
		return "", "", err
	}
	commit, err = r.Commit(ctx, ref)
	return ref, commit, err
}
