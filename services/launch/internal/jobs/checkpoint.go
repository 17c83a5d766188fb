package jobs

import (
	"context"
	"fmt"

	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/server/rpc"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// checkpoint records the worktrees before a commit, a detach or a removal changes them.
func checkpoint(ctx context.Context, s *step) error {
	if s.job.GetRemove() != nil {
		return s.checkpointRemoval(ctx)
	}
	if err := s.takeCheckpoint(ctx); err != nil {
		return err
	}
	return s.change(ctx, task.JobTx.CheckpointTaken)
}

func (s *step) takeCheckpoint(ctx context.Context) error {
	if !task.HasWorktree(s.task) {
		return nil
	}
	if s.job.GetRemove() != nil || s.job.GetDetach() != nil {
		// What the agent has left running could write after the checkpoint.
		if err := s.closeSession(ctx); err != nil {
			return err
		}
	}
	if err := s.adoptIfPossible(ctx); err != nil {
		return err
	}
	op, record, err := s.operation(ctx, "checkpoint")
	if err != nil {
		return err
	}
	req := &executorv1.TakeCheckpointRequest{Operation: op, WorkspaceId: s.taskID, Cause: task.CheckpointCause(s.job)}
	_, err = hostclient.Follow(ctx, s.host.Checkpoints.TakeCheckpoint, req, record)
	return err
}

// checkpointIfPossible is for a step that has had a checkpoint just before, and does not depend on this one.
func (s *step) checkpointIfPossible(ctx context.Context, name string, cause commonv1.CheckpointCause) error {
	op, record, err := s.operation(ctx, name)
	if err != nil {
		return err
	}
	// Ignore the error: the next checkpoint has what this one would.
	_, _ = hostclient.Follow(ctx, s.host.Checkpoints.TakeCheckpoint, &executorv1.TakeCheckpointRequest{Operation: op, WorkspaceId: s.taskID, Cause: cause}, record)
	return nil
}

// adoptIfPossible tells the executor each branch's present name. With a damaged
// workspace that fails, and the layout that it has serves.
func (s *step) adoptIfPossible(ctx context.Context) error {
	if _, err := s.host.Workspace.AdoptLayout(ctx, task.Adoption(s.task)); rpc.Transient(err) || ctx.Err() != nil {
		return err
	}
	return nil
}

// checkpointRemoval takes a task's last checkpoint, and learns how long it can be restored.
func (s *step) checkpointRemoval(ctx context.Context) (err error) {
	switch {
	case !task.HasReachedHost(s.task):
		return s.change(ctx, task.JobTx.CheckpointTaken)
	case s.host.IsDisposable():
		return s.change(ctx, func(tx task.JobTx) {
			tx.Tell("The task's checkpoints go with its container, so it cannot be restored.")
			tx.CheckpointTaken()
		})
	case s.job.GetRemove().GetDiskIsFull():
		err = apierr.Fault(apierr.DiskFull, nil, "the disk is full")
	default:
		err = s.takeCheckpoint(ctx)
	}
	if rpc.Transient(err) || apierr.Is(err, apierr.EnvironmentMissing) || ctx.Err() != nil {
		return err
	}
	// An earlier checkpoint can be restored even if this one has failed.
	if keptErr := s.recordKept(ctx); keptErr != nil && err == nil {
		return keptErr
	}
	if err != nil {
		return err
	}
	return s.change(ctx, task.JobTx.CheckpointTaken)
}

func (s *step) recordKept(ctx context.Context) error {
	kept, err := s.host.Checkpoints.ListCheckpoints(ctx, &executorv1.ListCheckpointsRequest{WorkspaceId: s.taskID, PageSize: 1})
	if err != nil {
		return err
	}
	return s.change(ctx, func(tx task.JobTx) { tx.RestorableUntil(kept.GetKeptUntil()) })
}

// checkpointOwedRemoval is for a task that was removed by force while its host was away.
func (s *step) checkpointOwedRemoval(ctx context.Context, hold *pb.Hold) error {
	if task.OwesPurge(s.task) {
		return nil
	}
	_, err := hostclient.Follow(ctx, s.host.Checkpoints.TakeCheckpoint, &executorv1.TakeCheckpointRequest{
		Operation:   &hostv1.Operation{Owner: hold.GetName(), Name: fmt.Sprint("checkpoint-", s.job.GetAttempt()), TaskId: s.taskID},
		WorkspaceId: s.taskID,
		Cause:       commonv1.CheckpointCause_CHECKPOINT_CAUSE_BEFORE_REMOVAL,
	}, hostclient.Ignore)
	if !rpc.Transient(err) {
		err = s.recordKept(ctx)
	}
	// Ignore any other error: a forced removal goes ahead without a checkpoint.
	if rpc.Transient(err) || ctx.Err() != nil {
		return err
	}
	return nil
}

// refill puts back what worktrees held before they were deleted.
func refill(ctx context.Context, s *step) error {
	// An agent that is still running has the deleted directory for its own.
	if err := s.closeSession(ctx); err != nil {
		return err
	}
	result, err := s.rewindOnHost(ctx, "refill", &executorv1.RewindRequest{RemadeSourceIds: task.ToRefill(s.task)})
	if err != nil {
		return err
	}
	return s.change(ctx, func(tx task.JobTx) { tx.Refilled(result) })
}

func rewind(ctx context.Context, s *step) error {
	result, err := s.rewindOnHost(ctx, "rewind", &executorv1.RewindRequest{CheckpointId: s.job.GetRewind().GetCheckpointId()})
	if err != nil {
		return err
	}
	return s.change(ctx, func(tx task.JobTx) { tx.Rewound(result) })
}

func (s *step) rewindOnHost(ctx context.Context, name string, req *executorv1.RewindRequest) (*executorv1.Rewound, error) {
	if err := s.adoptIfPossible(ctx); err != nil {
		return nil, err
	}
	op, record, err := s.operation(ctx, name)
	if err != nil {
		return nil, err
	}
	req.Operation, req.WorkspaceId, req.LeaseId = op, s.taskID, s.job.GetHold().GetName()
	return hostclient.Follow(ctx, s.host.Checkpoints.Rewind, req, record)
}
