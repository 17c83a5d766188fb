package transfer

import (
	"context"

	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/model/sources"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// Base finds a source's base where its repository is, and brings that commit to the task's host.
func Base(ctx context.Context, host *hostclient.Host, req *pb.FindBaseRequest) (*pb.FindBaseResponse, error) {
	source := req.GetSource()
	holder := host.HolderOf(source)
	if req.GetSide() != pb.PullRequestSide_PULL_REQUEST_SIDE_UNSPECIFIED {
		holder = host // It fetches from the remote that it pushes to.
	}
	found, err := holder.Merge.FindBase(ctx, req)
	if err != nil || holder == host {
		return found, err
	}
	return found, toMirror(ctx, host, source, source.GetRepository(), found.GetBase().GetCommit(), req.GetEnvironmentId())
}

// CommitBack brings a commit of a worktree into its source's repository, on no branch.
func CommitBack(ctx context.Context, host *hostclient.Host, source *pb.Source, commit, environmentID string) error {
	if !host.IsRemote() {
		return nil
	}
	_, _, err := bundle(ctx,
		host, &pb.SendBundleRequest{Repository: source.GetCheckout().GetPath(), Commit: commit, EnvironmentId: environmentID},
		host.Home, &pb.ReceiveBundleRequest{Destination: &pb.Destination{Repository: source.GetRepository(), EnvironmentId: environmentID}})
	return err
}

// Inherit returns a commit with all the work in one task's worktree, once the repository of another task's source has it.
// What was uncommitted gets the title as its message.
func Inherit(ctx context.Context, from *hostclient.Host, source *pb.Source, to *hostclient.Host, heir *pb.Source, title, environmentID string) (commit string, err error) {
	destination := &pb.Destination{Repository: heir.GetRepository(), Mirror: sources.IsURL(heir.GetRepository()), EnvironmentId: environmentID}
	commit, _, err = bundle(ctx,
		from, &pb.SendBundleRequest{Repository: source.GetCheckout().GetPath(), Message: title, EnvironmentId: environmentID},
		to.HolderOf(heir), &pb.ReceiveBundleRequest{Destination: destination})
	return commit, err
}
