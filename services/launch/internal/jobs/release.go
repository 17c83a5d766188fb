package jobs

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/server/rpc"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// release clears the host of the job's own hold. If the host does not answer, the task owes it.
func release(ctx context.Context, s *step) error {
	return s.releaseNow(ctx, s.job.GetHold())
}

// tidy clears the host of the first hold that the task owes it.
func tidy(ctx context.Context, s *step) error {
	owed := task.OwedBefore(s.task, s.job)[0]
	if s.job.GetTidy() != nil {
		return s.releaseNow(ctx, owed)
	}
	// Any other job needs the host for its own work too, and so has its usual patience.
	return onHost(func(ctx context.Context, s *step) error { return s.clearHost(ctx, owed) })(ctx, s)
}

// releaseNow waits only a few seconds for a host that does not answer.
func (s *step) releaseNow(ctx context.Context, hold *pb.Hold) error {
	if !s.task.GetRemoved() || !s.host.IsDisposable() {
		return s.host.WhileAnswering(ctx, func(ctx context.Context) error { return s.clearHost(ctx, hold) })
	}
	// All goes with the task's own container, which any call would make again.
	if err := s.host.Dismiss(ctx); err != nil {
		return err
	}
	return s.change(ctx, func(tx task.JobTx) { tx.Released(hold, nil) })
}

// clearHost ends a hold's work first and its lease last: nothing may still be writing when the lease is gone.
func (s *step) clearHost(ctx context.Context, hold *pb.Hold) (err error) {
	if hold.GetRemoveRoot() {
		if err := s.removeRoot(ctx, hold); err != nil {
			return err
		}
	}
	if err := s.host.EndOperations(ctx, hold.GetName()); err != nil {
		return err
	}
	if hold.GetCloseSession() || s.task.GetRemoved() {
		if err := s.closeSession(ctx); err != nil {
			return err
		}
	}
	if hold.GetDropCheckpoints() {
		if _, err := s.host.Checkpoints.DropCheckpoints(ctx, &executorv1.DropCheckpointsRequest{WorkspaceId: s.taskID}); err != nil {
			return err
		}
	}
	if hold.GetRemoveScratch() {
		// A copy that will not go is left to the host's retention; it must not keep the lease.
		if _, err := s.host.Patches.RemoveScratch(ctx, &executorv1.RemoveScratchRequest{ScratchId: hold.GetName()}); rpc.Transient(err) {
			return err
		}
	}
	var left error
	if hold.GetSettleSources() {
		if left, err = s.settleSources(ctx, hold); err != nil {
			return err
		}
	}
	if _, err := s.host.Workspace.ReleaseLease(ctx, &executorv1.ReleaseLeaseRequest{LeaseId: hold.GetName()}); err != nil {
		return err
	}
	return s.change(ctx, func(tx task.JobTx) { tx.Released(hold, left) })
}

func (s *step) closeSession(ctx context.Context) error {
	_, err := s.host.Sessions.CloseSession(ctx, &executorv1.CloseSessionRequest{SessionId: s.taskID, Forget: s.task.GetRemoved()})
	return err
}

// settleSources makes the host agree with the task's row, which is the commit point of an attach.
// left is what the host could not do. That must not keep the lease, so it is no error of the step's.
func (s *step) settleSources(ctx context.Context, hold *pb.Hold) (left, err error) {
	held, err := s.host.Workspace.ListLeases(ctx, &executorv1.ListLeasesRequest{})
	// With no lease nothing was touched, and the workspace is somebody else's.
	if !slices.ContainsFunc(held.GetLeases(), func(l *executorv1.Lease) bool { return l.GetId() == hold.GetName() }) {
		return nil, err
	}
	t := s.task
	if t.GetRemoved() {
		t = &pb.Task{Id: t.GetId(), Title: t.GetTitle(), FromSpare: t.GetFromSpare()}
	}
	isPassing := func(err error) bool { return rpc.Transient(err) || ctx.Err() != nil }
	// Ignore any other error: the next launch adopts the layout again, and reports it.
	if _, err := s.host.Workspace.AdoptLayout(ctx, task.Adoption(t)); isPassing(err) {
		return nil, err
	}
	if err := s.reopenSession(ctx, hold); err != nil {
		return nil, err
	}
	req := &materializerv1.SettleStageRequest{Owner: task.Owner(t), Stage: hold.GetName(), EnvironmentId: cmp.Or(hold.GetEnvironmentId(), t.GetEnvironmentId())}
	for _, source := range t.GetSources() {
		req.PublishedSourceIds = append(req.PublishedSourceIds, source.GetId())
	}
	_, err = s.host.Materializer.SettleStage(ctx, req)
	if isPassing(err) {
		return nil, err
	}
	return err, nil
}

// reopenSession brings back an agent that a failed attach has moved or stopped.
func (s *step) reopenSession(ctx context.Context, hold *pb.Hold) error {
	// The hold's own name has been ended, and so can start nothing.
	op := &hostv1.Operation{Owner: hold.GetName() + "-back", Name: "open_session", EnvironmentId: s.task.GetEnvironmentId(), TaskId: s.taskID}
	op.FirstPort = s.task.GetFirstPort()
	if hold.GetReopenSession() && !s.task.GetRemoved() {
		// Ignore the error: the next prompt starts the agent again, and reports it.
		_, _ = hostclient.Follow(ctx, s.host.Sessions.OpenSession, &executorv1.OpenSessionRequest{Operation: op, Session: task.Session(s.task)}, hostclient.Ignore)
	}
	return s.host.EndOperations(ctx, op.GetOwner())
}

// removeRoot finishes a forced removal that was made while the host was away.
func (s *step) removeRoot(ctx context.Context, hold *pb.Hold) error {
	if err := s.closeSession(ctx); err != nil {
		return err
	}
	// A run that still owes its rollback has the workspace, and this is then tried again later.
	if s.task.GetRootPath() != "" {
		if _, err := s.host.Workspace.AcquireLease(ctx, task.Lease(s.task, hold.GetName(), executorv1.LeaseKind_LEASE_KIND_CHANGE)); err != nil {
			return err
		}
	}
	if err := s.checkpointOwedRemoval(ctx, hold); err != nil {
		return err
	}
	_, err := hostclient.Follow(ctx, s.host.Materializer.RemoveSources, &materializerv1.RemoveSourcesRequest{
		// Under one name the host would only repeat its first answer.
		Operation: &hostv1.Operation{Owner: hold.GetName(), Name: fmt.Sprint("remove-", s.job.GetAttempt()), TaskId: s.taskID},
		Owner:     task.Owner(s.task),
		Sources:   s.task.GetSources(),
		Force:     true,
	}, hostclient.Ignore)
	if apierr.Is(err, apierr.OperationEnded) {
		return nil // An earlier try got past this.
	}
	return err
}
