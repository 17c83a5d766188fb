package api

import (
	"context"

	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	"github.com/recoup/recoup/internal/server/rpc"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// ListTaskChanges implements TaskWorkspaceService.
func (s *Server) ListTaskChanges(ctx context.Context, req *pb.ListTaskChangesRequest) (*pb.ListTaskChangesResponse, error) {
	ctx, t, host, err := s.find(ctx, req.GetTaskId())
	if err != nil || t.GetWorkspacePath() == "" {
		return &pb.ListTaskChangesResponse{}, err
	}
	states, err := inspect(ctx, host, t)
	if err != nil {
		return nil, err
	}
	resp := new(pb.ListTaskChangesResponse)
	for _, state := range states {
		tracker, err := track(ctx, host, t, state)
		if err != nil {
			return nil, host.Explain(err)
		}
		resp.Trackers = append(resp.Trackers, tracker)
	}
	return resp, nil
}

// inspect does not keep a reader waiting for a host that has frozen.
func inspect(ctx context.Context, host *hostclient.Host, t *pb.Task) (states []*materializerv1.SourceState, err error) {
	err = host.WhileAnswering(ctx, func(ctx context.Context) (err error) {
		states, err = host.Inspect(ctx, t.GetSources(), t.GetEnvironmentId())
		return host.Explain(err)
	})
	return states, err
}

func track(ctx context.Context, host *hostclient.Host, t *pb.Task, state *materializerv1.SourceState) (*executorv1.Tracker, error) {
	id := state.GetSourceId()
	if problem := state.GetProblem(); problem != nil {
		return &executorv1.Tracker{SourceId: id, Problem: problem.GetMessage()}, nil
	}
	resp, err := host.Workspace.ListTrackers(ctx, &executorv1.ListTrackersRequest{
		WorkspaceId:   t.GetId(),
		EnvironmentId: t.GetEnvironmentId(),
		Comparisons:   []*executorv1.Comparison{{SourceId: id, BaseCommit: state.GetCheckout().GetMergeBase(), ExcludedPaths: state.GetSetupLinks()}},
	})
	for _, tracker := range resp.GetTrackers() {
		if tracker.GetSourceId() == id {
			tracker.Unfinished = state.GetUnfinished().GetMessage()
			return tracker, nil
		}
	}
	return &executorv1.Tracker{SourceId: id, Problem: "the host has not taken this source in yet"}, err
}

// DiffTask implements TaskWorkspaceService.
func (s *Server) DiffTask(req *pb.DiffTaskRequest, stream grpc.ServerStreamingServer[pb.DiffTaskResponse]) error {
	ctx, t, host, err := s.find(stream.Context(), req.GetTaskId())
	if err != nil {
		return err
	}
	host.Greet(nil) // A host that was gone may be back.
	states, err := inspect(ctx, host, t)
	if err != nil {
		return err
	}
	for _, state := range states {
		if problem := state.GetProblem(); problem.GetCategory() == apierr.SourceMissing {
			return apierr.New(apierr.NotFound, "%s", problem.GetMessage())
		} else if problem != nil {
			return apierr.FromFault(problem)
		}
		for piece, err := range rpc.Messages(host.Workspace.ReadChanges(ctx, &executorv1.ReadChangesRequest{
			Directory:     sources.RealPath(task.Row(t, state.GetSourceId())),
			BaseCommit:    state.GetCheckout().GetMergeBase(),
			ExcludedPaths: state.GetSetupLinks(),
			EnvironmentId: t.GetEnvironmentId(),
			Raw:           !req.GetRedacted(),
			NamesAll:      req.GetNamesAll(),
		})) {
			if err == nil {
				err = stream.Send(&pb.DiffTaskResponse{SourceId: state.GetSourceId(), Diff: piece.GetDiff()})
			}
			if err != nil {
				return host.Explain(err)
			}
		}
	}
	return nil
}
