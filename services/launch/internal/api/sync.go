package api

import (
	"cmp"
	"context"
	"slices"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/control/records"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/fixpolicy"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// SyncTask implements LaunchService.
func (s *Server) SyncTask(ctx context.Context, req *pb.SyncTaskRequest) (*pb.SyncTaskResponse, error) {
	ctx, t, host, err := s.find(ctx, req.GetTaskId())
	if err != nil {
		return nil, err
	}
	mark, asked := records.Request(req.GetRequestId()), cmp.Or(req.GetSync(), new(pb.Sync))
	if repeated, err := s.Store.Position(ctx, t.GetId(), mark.Name); err != nil || repeated > 0 {
		return &pb.SyncTaskResponse{Task: t}, cmp.Or(err, s.Jobs.Start(t))
	}
	if err := fixpolicy.CheckAutoConfirm(&recoveryv1.Policy{AutoConfirm: asked.GetAutoConfirm()}, s.AllowAutoConfirm); err != nil {
		return nil, err
	}
	if err := task.CheckSync(t, asked); err != nil {
		return nil, err
	}
	environmentID, err := s.Jobs.Lend(ctx, t, req.GetEnvironment())
	// A host that is out of reach is for the job to meet.
	if err != nil && !hostclient.IsUnreachable(host.Explain(err)) {
		return nil, err
	}
	t, err = s.Store.Try(context.WithoutCancel(ctx), t.GetId(), mark, func(tx task.Tx) error { return tx.Sync(asked, environmentID) })
	if err != nil {
		return nil, err
	}
	return &pb.SyncTaskResponse{Task: t}, s.Jobs.Start(t)
}

// findAfter replaces each prefix in a new task's spec.after with its id.
func (s *Server) findAfter(ctx context.Context, t *pb.Task) error {
	var found []string
	for _, prefix := range t.GetSpec().GetAfter() {
		other, err := s.Store.FindEvenRemoved(ctx, prefix)
		if err != nil {
			return err
		}
		if _, err := task.AwaitedOf(t, other.GetId(), other); err != nil {
			return apierr.New(apierr.NotFound, "task %s has been removed, and had not landed, so nothing can start after it", ids.Short(other.GetId()))
		}
		if !slices.Contains(found, other.GetId()) {
			found = append(found, other.GetId())
		}
	}
	t.Spec.After = found
	return nil
}
