package transfer

import (
	"context"

	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/server/rpc"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// Restored is a checkpoint's work that has been put on a branch.
type Restored struct {
	Branch string
	// LeftOut are the files that the checkpoint does not have.
	LeftOut [][]byte
}

// Restore brings what a checkpoint has of one worktree into a local repository.
// The branch gets another name if this one is taken.
func Restore(ctx context.Context, host *hostclient.Host, export *executorv1.ExportWorkRequest, repository, branch string) (restored Restored, err error) {
	first := &pb.ReceiveBundleRequest{
		Destination: &pb.Destination{Repository: repository, EnvironmentId: export.GetEnvironmentId()},
		Branch:      branch,
	}
	_, restored.Branch, err = receive(ctx, host.Home, first, func(ctx context.Context, known []string, pass func(*pb.BundlePiece) error) error {
		export.KnownCommits = known
		for resp, err := range rpc.Messages(host.Checkpoints.ExportWork(ctx, export)) {
			if err != nil {
				return err
			}
			restored.LeftOut = append(restored.LeftOut, resp.GetLeftOut()...)
			// With the commit for the checkout's id, no later restore moves this one's branch.
			if err := pass(&pb.BundlePiece{Commit: resp.GetCommit(), CheckoutId: resp.GetCommit(), Data: resp.GetData()}); err != nil {
				return err
			}
		}
		return nil
	})
	return restored, err
}
