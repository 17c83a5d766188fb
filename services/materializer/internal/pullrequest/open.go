package pullrequest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/sources"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/forge"
)

// Open gives the source a pull request for its pushed branch, unless the branch has one that is open, or that was the task's and has all its work.
func (c Client) Open(ctx context.Context, op *operation.Op, asked *pb.Publication) error {
	f, proposal, err := c.route(ctx)
	if err != nil {
		return err
	}
	if c.wasMergedWithoutWork(ctx) {
		op.Notef("%s was merged without the latest commits, so they get another pull request.", c.Source.GetPullRequest())
		c.Source.PullRequest = ""
	}
	if found, err := c.adopt(ctx, op, f, proposal); found || err != nil {
		return err
	}
	if c.Source.GetPullRequest() != "" {
		return fmt.Errorf("the task has %s already, whose head is a fork's, or was not known at the launch", c.Source.GetPullRequest())
	}
	base := proposal.Base.Name
	if base == "" {
		return errors.New("the task began from a tag or a commit, so it has no base branch")
	}
	isOwnBase := base == c.Source.GetCheckout().GetBaseBranch()
	if instead := c.Repo.InPlaceOf(ctx, c.baseRemote(ctx), base); isOwnBase && instead != base && !c.Source.GetStrictBase() {
		op.Healf(commonv1.HealKind_HEAL_KIND_BASE_BRANCH, "the remote has no branch %s, so the pull request is against its default, %s.", base, instead)
		proposal.Base.Name = instead
	}
	proposal.Title, proposal.Draft = c.head(asked.GetPullRequestTitle(), maxTitle), asked.GetDraft()
	if proposal.Body, err = c.body(ctx, asked.GetStory()); err != nil {
		return err
	}
	pr, err := f.Open(ctx, proposal)
	if err != nil {
		// Somebody may have opened it just now, or only the answer may have been lost.
		if found, _ := c.adopt(ctx, op, f, proposal); found {
			return nil
		}
		return forge.Fault(err)
	}
	c.Source.PullRequest = pr.URL
	op.Notef("Opened %s, against %s.", pr.URL, proposal.Base.Name)
	return nil
}

func (c Client) adopt(ctx context.Context, op *operation.Op, f forge.Forge, proposal forge.Proposal) (found bool, _ error) {
	all, err := f.Find(ctx, proposal.Base.Project, proposal.Head)
	i := slices.IndexFunc(all, func(pr forge.PullRequest) bool { return pr.State == forge.Open || pr.URL == c.Source.GetPullRequest() })
	if i < 0 {
		return false, forge.Fault(err)
	}
	c.Source.PullRequest = all[i].URL
	op.Notef("Its pull request is %s.", all[i].URL)
	return true, nil
}

// baseRemote returns the remote that the task's base is from.
func (c Client) baseRemote(ctx context.Context) string {
	if remote := c.Source.GetCheckout().GetRemote(); c.Repo.URL(ctx, remote) != "" {
		return remote
	}
	return c.Source.GetPushed().GetRemote()
}

// route settles from where to where a pull request goes.
func (c Client) route(ctx context.Context) (forge.Forge, forge.Proposal, error) {
	k, remote := c.Source.GetCheckout(), c.Source.GetPushed().GetRemote()
	pushedTo, f, err := c.projectAt(ctx, c.Repo.PushURL(ctx, remote), c.Repo.URL(ctx, remote))
	if err != nil {
		return nil, forge.Proposal{}, err
	}
	p := forge.Proposal{Head: forge.Branch{Project: pushedTo, Name: k.GetRemoteBranch()}, Base: forge.Branch{Project: pushedTo, Name: k.GetBaseBranch()}}
	if from, _, err := c.ProjectOf(ctx, c.baseRemote(ctx)); err == nil && from.Host == pushedTo.Host {
		p.Base.Project = from
	}
	isOneProject := p.Base.Project.HasNameOf(pushedTo)
	if pr, err := sources.ParsePullRequest(c.Source.GetPullRequest()); err == nil {
		p.Base.Project, isOneProject = pr.Project, false
	}

	repo, err := f.Repository(ctx, pushedTo)
	if err != nil || repo.Owner == "" {
		if isOneProject && !forge.IsRefusal(err) {
			return nil, p, forge.Fault(cmp.Or(err, errors.New("it gave no name for the project")))
		}
		return f, p, nil // Its present name and its parent are all that is lost.
	}
	p.Head.Project = repo.Project
	if p.Base.Project.HasNameOf(pushedTo) {
		p.Base.Project = repo.Project
	}
	// The parent may well lack a fork's other branches.
	if isOneProject && repo.Parent != nil && k.GetBaseBranch() == repo.DefaultBranch && !c.Repo.IsChosenForPullRequests(ctx, remote) {
		p.Base = forge.Branch{Project: repo.Parent.Project, Name: repo.Parent.DefaultBranch}
	}
	return f, p, nil
}
