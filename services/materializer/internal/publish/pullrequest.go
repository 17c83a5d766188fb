package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/recoup/recoup/internal/model/sources"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/github"
	"github.com/recoup/recoup/services/materializer/internal/repository"
)

// openPullRequest opens one only if the branch has never had one.
func (p Publisher) openPullRequest(ctx context.Context, source *pb.Source, tree *repository.Repository, remote, title string) error {
	k, hub := source.GetCheckout(), github.New(p.Op.Env)
	project, ok := sources.ProjectOf(tree.URL(ctx, remote))
	if !ok {
		return github.ErrNotGitHub
	}
	found, err := hub.WithHead(ctx, project, k.GetRemoteBranch())
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(found, func(pr github.PullRequest) bool { return pr.RawState == "open" || pr.URL == source.GetPullRequest() }); i >= 0 {
		source.PullRequest = found[i].URL
		p.Op.Notef("Its pull request is %s.", found[i].URL)
		return nil
	}
	if source.GetPullRequest() != "" {
		return fmt.Errorf("the task has %s already, whose head is a fork's, or was not known at the launch", source.GetPullRequest())
	}
	base := k.GetBaseBranch()
	if base == "" {
		return errors.New("the task began from a tag or a commit, so it has no base branch")
	}
	if instead := tree.InPlaceOf(ctx, remote, base); instead != base && !source.GetStrictBase() {
		p.Op.Healf(commonv1.HealKind_HEAL_KIND_BASE_BRANCH, "the remote has no branch %s, so the pull request is against its default, %s.", base, instead)
		base = instead
	}
	pr, err := hub.Open(ctx, project, title, k.GetRemoteBranch(), base)
	if err != nil {
		return err
	}
	source.PullRequest = pr.URL
	p.Op.Notef("Opened %s, against %s.", pr.URL, base)
	return nil
}
