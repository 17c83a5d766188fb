package jobs

import (
	"context"
	"time"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/control/records"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/server/diskspace"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// stopPatience is how long a removal on a full disk waits for the task's turn to end.
const stopPatience = 30 * time.Second

// makeRoom lets a removal go ahead on a full disk, here or on the task's host, by freeing
// the space that was set aside for it. With force it also stops the task, because a turn
// that cannot be recorded never ends by itself.
func (r *Runner) makeRoom(ctx context.Context, call Call, host *hostclient.Host) error {
	id := call.Task.GetId()
	mayStop := call.Job.GetRemove().GetForce() && !task.AtRest(call.Task)
	if mayStop && diskspace.IsFull(r.home) {
		// An agent that is still writing would take the space. If this fails, the stop below ends it.
		_, _ = host.Sessions.CloseSession(ctx, &executorv1.CloseSessionRequest{SessionId: id})
	}
	wasFullHere := diskspace.ForRemoval.Release(r.home)
	wasFullOnHost := host.ReleaseReserve(ctx)
	call.Job.GetRemove().DiskIsFull = wasFullOnHost || wasFullHere && !host.IsRemote()
	if !mayStop || !wasFullHere && !wasFullOnHost {
		return nil
	}

	note := &commonv1.Activity{Kind: &commonv1.Activity_Note{Note: "The disk is full, so the task is stopped first."}}
	if err := call.Report(&pb.Update{Activities: []*commonv1.Activity{note}}); err != nil {
		return err
	}
	if _, err := r.Stop(ctx, id, records.Mark{}, task.Tx.Stop); err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, stopPatience)
	defer cancel()
	_, err := r.store.Await(limited, id, task.AtRest)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return apierr.Fault(apierr.DiskFull, nil,
			"the disk is full and task %s has not stopped in %v, so nothing was removed; free some space and try again", ids.Short(id), stopPatience)
	}
	return err
}
