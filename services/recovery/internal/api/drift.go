package api

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/recoup/recoup/internal/control/hostclient"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
	"github.com/recoup/recoup/services/recovery/internal/run"
)

// driftOf asks a run's host what has changed since the current fix was made.
func driftOf(ctx context.Context, host *hostclient.Host, r *pb.Run) (run.Drift, error) {
	checked, err := host.Patches.CheckPatch(ctx, &executorv1.CheckPatchRequest{
		PatchId:       run.Current(r).GetProposal().GetId(),
		EnvironmentId: r.GetTarget().GetEnvironmentId(),
	})
	if status.Code(err) == codes.Unimplemented {
		return run.Drift{Differences: []string{"the host runs an older recoup, which cannot tell whether the workspace has changed"}}, nil
	}
	return run.Drift{
		Differences: checked.GetDifferences(),
		Switched:    checked.GetSwitched(),
		Unpatched:   checked.GetUnpatched(),
		Conflicts:   checked.GetConflicts(),
	}, err
}
