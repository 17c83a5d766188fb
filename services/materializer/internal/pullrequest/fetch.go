package pullrequest

import (
	"context"
	"strings"

	"github.com/recoup/recoup/internal/model/sources"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// Fetch brings one of the pull request's two branches into the repository. baseBranch is for the side BASE.
func (c Client) Fetch(ctx context.Context, side pb.PullRequestSide, baseBranch string) (*pb.Base, error) {
	base := &pb.Base{Branch: baseBranch}
	var place string
	if side == pb.PullRequestSide_PULL_REQUEST_SIDE_HEAD {
		place, base.Branch, base.IsOwnBranch = c.headPlace(ctx), c.Source.GetCheckout().GetRemoteBranch(), true
	} else {
		place = c.basePlace(ctx)
	}
	var err error
	base.Ref, base.Commit, err = c.Repo.FetchBranch(ctx, place, base.GetBranch())
	return base, err
}

// headPlace returns the remote that the task's branch is on, or its URL if that is pushed to at another than it is fetched from.
func (c Client) headPlace(ctx context.Context) string {
	remote := c.Source.GetPushed().GetRemote()
	if remote == "" {
		return c.baseRemote(ctx)
	}
	pushURL := c.Repo.PushURL(ctx, remote)
	pushedTo, isProject := sources.ProjectOf(pushURL)
	if fetchedFrom, _ := sources.ProjectOf(c.Repo.FetchURL(ctx, remote)); isProject && !pushedTo.HasNameOf(fetchedFrom) {
		return pushURL
	}
	return remote
}

// basePlace returns the remote of the project that the pull request is on. A clone of a fork may have
// none, and the fork's URL, with the parent's name in it, then keeps the way in which the user logs in.
func (c Client) basePlace(ctx context.Context) string {
	remote := c.baseRemote(ctx)
	pr, err := sources.ParsePullRequest(c.Source.GetPullRequest())
	if err != nil {
		return remote
	}
	if found := c.Repo.RemoteOf(ctx, pr.Project); found != "" {
		return found
	}
	url := c.Repo.URL(ctx, remote)
	fork, isProject := sources.ProjectOf(url)
	if !isProject {
		return remote
	}
	return url[:strings.LastIndex(url, fork.Owner+"/"+fork.Name)] + pr.Owner + "/" + pr.Name + ".git"
}
