package pullrequest

import (
	"cmp"
	"context"
	"fmt"

	"github.com/recoup/recoup/internal/model/sources"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/forge"
)

// ending returns the head that a pull request had when it was merged or closed, and whether the task has commits beyond that.
func (c Client) ending(ctx context.Context, pr forge.PullRequest, number int) (head string, lacksWork bool, _ error) {
	if head = pr.HeadCommit; !sources.IsCommit(head) {
		return "", false, nil
	}
	if pr.HeadMovesOn && pr.State == forge.Merged {
		merged, err := c.Repo.RemoteRef(ctx, c.basePlace(ctx), fmt.Sprintf("refs/pull/%d/head", number))
		if err != nil {
			return "", false, err
		}
		head = cmp.Or(merged, head)
	}
	tip := c.Source.GetCheckout().GetBranchTip()
	hasAll, err := c.Repo.Git().IsAncestor(ctx, tip, head)
	if err != nil {
		// A head that git does not know was pushed by somebody else, on top of what the task had pushed.
		hasAll = tip == c.Source.GetPushed().GetCommit()
	}
	// That ref is moved a moment after a push, so a merge may have been quicker.
	if !hasAll && head != pr.HeadCommit {
		base, err := c.Fetch(ctx, pb.PullRequestSide_PULL_REQUEST_SIDE_BASE, pr.Base.Name)
		if err != nil {
			return "", false, err
		}
		hasAll, _ = c.Repo.Git().IsAncestor(ctx, tip, base.GetCommit()) // What git cannot tell is not called merged.
	}
	return head, !hasAll, nil
}

// wasMergedWithoutWork reports whether the source's pull request is known to be merged, and to lack some of its commits.
func (c Client) wasMergedWithoutWork(ctx context.Context) bool {
	named, f, err := c.named(ctx)
	if err != nil {
		return false
	}
	pr, err := f.Get(ctx, named)
	if err != nil || pr.State != forge.Merged {
		return false
	}
	_, lacksWork, _ := c.ending(ctx, pr, named.Number)
	return lacksWork
}

// CheckHead refuses a source whose pull request is known to be open for a branch that the task does not push to.
func (c Client) CheckHead(ctx context.Context) error {
	named, f, err := c.named(ctx)
	if err != nil {
		return nil //nolint:nilerr // Opening one reports whatever is wrong with the forge.
	}
	if pr, err := f.Get(ctx, named); err == nil && pr.State == forge.Open && pr.IsFork() && pr.Head.Name != c.Source.GetCheckout().GetRemoteBranch() {
		return fmt.Errorf("%s is for a branch of the fork %s/%s; add that fork as a remote, and start a task with --branch %s",
			c.Source.GetPullRequest(), pr.Head.Project.Owner, pr.Head.Project.Name, pr.Head.Name)
	}
	return nil
}
