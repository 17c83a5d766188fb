package jobs

import (
	"context"
	"time"

	"github.com/recoup/recoup/internal/model/apierr"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
)

var anyHolder = []executorv1.LeaseKind{
	executorv1.LeaseKind_LEASE_KIND_TURN, executorv1.LeaseKind_LEASE_KIND_FREEZE, executorv1.LeaseKind_LEASE_KIND_CHANGE,
}

// hold is stored before the host is called, so that no crash leaves anything there that nothing owns.
func hold(ctx context.Context, s *step) error { return s.change(ctx, task.JobTx.Hold) }

// lease takes the task's workspace. A turn that is refused it goes on to wait, and says why.
func lease(ctx context.Context, s *step) error {
	_, err := s.host.Workspace.AcquireLease(ctx, s.leaseRequest())
	switch {
	case err == nil:
		return s.change(ctx, task.JobTx.Leased)
	case task.IsTurn(s.job) && (apierr.Is(err, apierr.HostFull) || apierr.Is(err, apierr.WorkspaceBusy)):
		return s.change(ctx, func(tx task.JobTx) { tx.WaitForLease(err) })
	}
	return err
}

// awaitLease is where a prompt waits while its workspace is frozen or its host is full.
func awaitLease(ctx context.Context, s *step) error {
	// At the usual deadline of a call it would lose its place in line.
	limited, cancel := context.WithTimeout(ctx, 24*time.Hour)
	defer cancel()
	req := s.leaseRequest()
	req.WaitFor = anyHolder
	if _, err := s.host.Workspace.AcquireLease(limited, req); err != nil {
		return err
	}
	return s.change(ctx, task.JobTx.Leased)
}

func (s *step) leaseRequest() *executorv1.AcquireLeaseRequest {
	name := s.job.GetHold().GetName()
	if task.IsTurn(s.job) {
		req := task.Lease(s.task, name, executorv1.LeaseKind_LEASE_KIND_TURN)
		req.RunsAgent = s.task.GetStage() == pb.Stage_STAGE_LAUNCH
		return req
	}
	req := task.Lease(s.task, name, executorv1.LeaseKind_LEASE_KIND_CHANGE)
	req.EnvironmentId = s.environmentID()
	req.BesideTurn = s.job.GetAttach().GetLive()
	req.WaitFor = []executorv1.LeaseKind{executorv1.LeaseKind_LEASE_KIND_CHANGE}
	if s.job.GetAttach().GetWait() {
		req.WaitFor = anyHolder
	}
	return req
}
