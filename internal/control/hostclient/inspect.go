package hostclient

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/recoup/recoup/internal/model/apierr"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// Inspect returns what each repository among a task's sources is now, in their order.
func (h *Host) Inspect(ctx context.Context, all []*materializerv1.Source, environmentID string) ([]*materializerv1.SourceState, error) {
	return h.inspect(ctx, &materializerv1.InspectSourcesRequest{Sources: all, EnvironmentId: environmentID})
}

// InspectWithTrees also has the git tree of each worktree's files.
func (h *Host) InspectWithTrees(ctx context.Context, all []*materializerv1.Source, environmentID string) ([]*materializerv1.SourceState, error) {
	return h.inspect(ctx, &materializerv1.InspectSourcesRequest{Sources: all, EnvironmentId: environmentID, WithTrees: true})
}

func (h *Host) inspect(ctx context.Context, req *materializerv1.InspectSourcesRequest) ([]*materializerv1.SourceState, error) {
	resp, err := h.Materializer.InspectSources(ctx, req)
	if status.Code(err) == codes.Unimplemented {
		return nil, apierr.Fault(apierr.Generic, nil, "the host runs an older Recoup, which cannot say what state a worktree is in; "+
			"upgrade it, or let an ssh or Docker host finish its work and so be replaced, and try again")
	}
	return resp.GetStates(), err
}
