package api

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/model/apierr"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	"github.com/recoup/recoup/services/launch/internal/jobs"
	"github.com/recoup/recoup/services/launch/internal/store"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// PruneTasks implements TaskWorkspaceService.
func (s *Server) PruneTasks(req *pb.PruneTasksRequest, stream grpc.ServerStreamingServer[pb.PruneTasksResponse]) error {
	ctx := stream.Context()
	all, err := s.Store.All(ctx, store.Present)
	if err != nil {
		return err
	}
	slices.SortFunc(all, func(a, b *pb.Task) int { return b.GetCreatedAt().AsTime().Compare(a.GetCreatedAt().AsTime()) })
	for _, listed := range all {
		// Those before it may have taken a while.
		t, err := s.Store.Find(ctx, listed.GetId())
		if apierr.Is(err, apierr.NotFound) {
			continue
		} else if err != nil {
			return err
		}
		result := &pb.PruneResult{TaskId: t.GetId(), Title: t.GetTitle(), Reason: task.WhyUnfinished(t, all)}
		if result.GetReason() == "" {
			result.Removed, result.Reason = s.prune(ctx, t, req)
		}
		if err := stream.Send(&pb.PruneTasksResponse{Result: result}); err != nil {
			return err
		}
	}
	return nil
}

// prune removes a finished task if it is spent. The removal makes its own check for work that would be lost.
func (s *Server) prune(ctx context.Context, t *pb.Task, req *pb.PruneTasksRequest) (removed bool, reason string) {
	began := time.Now()
	s.Hosts.Of(t.GetSpec().GetHost()).Greet(req.GetEnvironment())
	if t = s.Positions.Now(ctx, t); t.GetPosition().GetCheckedAt().AsTime().Before(began) {
		t.Position = nil
	}
	isSpent, reason := task.IsSpent(t)
	if !isSpent {
		return false, reason
	}
	err := s.Jobs.CheckRemoval(ctx, t)
	if err == nil && !req.GetValidateOnly() {
		job := &pb.Job{Origin: pb.JobOrigin_JOB_ORIGIN_PERSON, Kind: &pb.Job_Remove{Remove: new(pb.RemoveJob)}}
		_, err = s.Jobs.Remove(ctx, jobs.Call{Task: t, Job: job, Environment: req.GetEnvironment(), Report: func(*pb.Update) error { return nil }})
	}
	if apierr.Is(err, apierr.WouldLoseWork) {
		return false, "`recoup task rm` would answer: " + apierr.Safe(err, nil).Message
	} else if err != nil {
		return false, apierr.Safe(err, nil).Message
	}
	return true, reason
}
