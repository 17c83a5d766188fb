package api

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"

	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/control/records"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/server/rpc"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
	"github.com/recoup/recoup/services/recovery/internal/run"
	"github.com/recoup/recoup/services/recovery/internal/store"
)

// GetRun implements RecoveryService.
func (s *Server) GetRun(ctx context.Context, req *pb.GetRunRequest) (*pb.GetRunResponse, error) {
	r, err := s.Store.Find(ctx, req.GetRunId())
	return &pb.GetRunResponse{Run: r}, err
}

// ListActiveRuns implements RecoveryService.
func (s *Server) ListActiveRuns(ctx context.Context, req *pb.ListActiveRunsRequest) (*pb.ListActiveRunsResponse, error) {
	runs, next, err := s.list(ctx, true, req.GetTaskId(), records.Page{Size: req.GetPageSize(), Token: req.GetPageToken()})
	if err != nil {
		return nil, err
	}
	resp := &pb.ListActiveRunsResponse{Runs: runs, NextPageToken: next}
	resp.ByState, err = s.Store.CountBy(ctx, "state", store.Runs(true, req.GetTaskId()))
	for _, n := range resp.GetByState() {
		resp.Count += n
	}
	return resp, err
}

// ListFinishedRuns implements RecoveryService.
func (s *Server) ListFinishedRuns(ctx context.Context, req *pb.ListFinishedRunsRequest) (*pb.ListFinishedRunsResponse, error) {
	runs, next, err := s.list(ctx, false, req.GetTaskId(), records.Page{Size: req.GetPageSize(), Token: req.GetPageToken()})
	return &pb.ListFinishedRunsResponse{Runs: runs, NextPageToken: next}, err
}

func (s *Server) list(ctx context.Context, open bool, taskID string, page records.Page) (summaries []*pb.RunSummary, next string, err error) {
	if taskID != "" {
		if err := ids.Check("task_id", taskID); err != nil {
			return nil, "", err
		}
	}
	runs, next, err := s.Store.List(ctx, store.Runs(open, taskID), page)
	for _, r := range runs {
		summaries = append(summaries, &pb.RunSummary{
			AttemptId: r.GetAttemptId(), TaskId: r.GetTaskId(), State: r.GetState(), Branch: r.GetBranch(),
			FailureClass: r.GetFailure().GetFailureClass(), LockedFiles: r.GetLockedFiles(), PreSnapshotIds: r.GetPreSnapshotIds(),
			FreezeEventUtc: r.GetFreezeEventUtc(), NextAction: r.GetNextAction(),
			Directory: r.GetTarget().GetDirectory(), Outcome: r.GetEnding().GetOutcome(), CreatedAt: r.GetCreatedAt(),
			Attention: r.GetAttention(), Undone: r.GetUndone(),
		})
	}
	return summaries, next, err
}

// ListLedger implements RecoveryService.
func (s *Server) ListLedger(ctx context.Context, req *pb.ListLedgerRequest) (*pb.ListLedgerResponse, error) {
	r, err := s.Store.Find(ctx, req.GetRunId())
	if err != nil {
		return nil, err
	}
	after, err := strconv.ParseInt(cmp.Or(req.GetPageToken(), "0"), 10, 64)
	if err != nil {
		return nil, apierr.Invalid("page_token is not one that a list gave")
	}
	events, err := s.Store.Events(ctx, r.GetAttemptId(), after, math.MaxInt64)
	if err != nil || len(events) == 0 {
		return &pb.ListLedgerResponse{}, err
	}
	resp := &pb.ListLedgerResponse{}
	last := events[len(events)-1].GetSequence()
	more, err := s.Store.Events(ctx, r.GetAttemptId(), last, last+1)
	if len(more) > 0 {
		resp.NextPageToken = strconv.FormatInt(last, 10)
	}
	resp.Events = slices.DeleteFunc(events, func(e *pb.RunEvent) bool { return e.GetEntry() == nil })
	return resp, err
}

// WatchRun implements RecoveryService.
func (s *Server) WatchRun(req *pb.WatchRunRequest, stream grpc.ServerStreamingServer[pb.WatchRunResponse]) error {
	r, err := s.Store.Find(stream.Context(), req.GetRunId())
	if err != nil {
		return err
	}
	return s.Store.Watch(stream.Context(), r.GetAttemptId(), req.GetAfterSequence(),
		func(r *pb.Run) bool { return !run.IsOpen(r) },
		func(events []*pb.RunEvent, r *pb.Run) error {
			return stream.Send(&pb.WatchRunResponse{Events: events, Run: r})
		})
}

// ReadProposal implements RecoveryService.
func (s *Server) ReadProposal(req *pb.ReadProposalRequest, stream grpc.ServerStreamingServer[pb.ReadProposalResponse]) error {
	ctx, r, host, err := s.findWithHost(stream.Context(), req.GetRunId())
	if err != nil {
		return err
	}
	attempt := run.Current(r)
	// These bytes are not redacted, so the guard must have found no secret in them.
	if verdict := attempt.GetReview().GetVerdict(); verdict == pb.Verdict_VERDICT_UNSPECIFIED || verdict == pb.Verdict_VERDICT_ESCALATED {
		return apierr.New(apierr.WrongState, "run %s has no reviewed proposal", ids.Short(r.GetAttemptId()))
	}
	for piece, err := range rpc.Messages(host.Patches.ReadPatch(ctx, &executorv1.ReadPatchRequest{PatchId: attempt.GetProposal().GetId()})) {
		if err == nil {
			err = stream.Send(&pb.ReadProposalResponse{Diff: piece.GetDiff()})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
