package pullrequest

import (
	"context"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/forge"
)

// reading is one look at an open pull request.
type reading struct {
	Client
	req    *pb.ReadPullRequestRequest
	forge  forge.Forge
	named  sources.PullRequest
	pr     forge.PullRequest
	report *pb.PullRequestReport
}

// Read says how the source's pull request stands.
func (c Client) Read(ctx context.Context, req *pb.ReadPullRequestRequest) (_ *pb.PullRequestReport, err error) {
	r := &reading{Client: c, req: req}
	if r.named, r.forge, err = c.named(ctx); err != nil {
		return nil, err
	}
	if r.pr, err = r.forge.Get(ctx, r.named); err != nil {
		return nil, err
	}
	r.report = &pb.PullRequestReport{SourceId: c.Source.GetId(), Url: c.Source.GetPullRequest(), State: r.pr.State}
	switch {
	case r.pr.State == forge.Merged, r.pr.State == forge.Closed:
		r.report.HeadCommit, r.report.LacksWork, err = c.ending(ctx, r.pr, r.named.Number)
		return r.report, err
	case r.pr.State != forge.Open || !sources.IsCommit(r.pr.HeadCommit) || !sources.IsBranchName(r.pr.Base.Name):
		return nil, apierr.Fault(apierr.RemoteUnreachable, nil, "the forge's answer does not describe a pull request")
	case r.pr.Head.Name != c.Source.GetCheckout().GetRemoteBranch():
		return nil, apierr.Fault(apierr.PublishFailed, nil, "%s is for another branch than the task's", r.report.GetUrl())
	case req.GetOnlyState():
		return r.report, nil
	}
	r.report.HeadCommit, r.report.BaseBranch = r.pr.HeadCommit, r.pr.Base.Name
	for _, read := range []func(context.Context) error{r.readBranch, r.readConflict, r.readChecks, r.readComments} {
		if err := read(ctx); err != nil {
			return nil, err
		}
	}
	return r.report, nil
}

// readBranch asks git only if the forge shows another commit than the task has pushed.
func (r *reading) readBranch(ctx context.Context) (err error) {
	if r.report.BranchCommit = r.pr.HeadCommit; r.pr.HeadCommit != r.Source.GetPushed().GetCommit() {
		r.report.BranchCommit, err = r.Repo.Tip(ctx, r.headPlace(ctx), r.pr.Head.Name)
	}
	return err
}

// readConflict has git bear the forge out, whose word may be old, or may have another cause.
func (r *reading) readConflict(ctx context.Context) error {
	head := r.pr.HeadCommit
	if r.pr.Merging == forge.NoKnownConflict || head != r.Source.GetPushed().GetCommit() {
		return nil
	}
	base, err := r.Fetch(ctx, pb.PullRequestSide_PULL_REQUEST_SIDE_BASE, r.pr.Base.Name)
	if err != nil {
		return err
	}
	g := r.Repo.Git()
	isClean, err := g.IsAncestor(ctx, base.GetCommit(), head)
	if err == nil && !isClean && r.pr.Merging == forge.MayConflict {
		isClean, err = g.Holds(ctx, "merge-tree", "--write-tree", "--name-only", head, base.GetCommit())
	}
	r.report.Conflicts = !isClean
	return git.Quote(err, apierr.PublishFailed, "git cannot compare the work with %s", r.pr.Base.Name)
}
