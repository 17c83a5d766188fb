package jobs

import (
	"context"
	"time"

	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/control/records"
	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// Remove is Run for a removal. A forced one waits neither for a host that is away nor for room on a full disk.
func (r *Runner) Remove(ctx context.Context, call Call) (t *pb.Task, err error) {
	host := r.hosts.Of(call.Task.GetSpec().GetHost())
	host.Greet(call.Environment)
	force := call.Job.GetRemove().GetForce()
	mayWaitForHost := task.HasReachedHost(call.Task) || task.IsBusy(call.Task)
	if force && mayWaitForHost && hostclient.IsUnreachable(host.Ping(ctx)) {
		t, err = r.queueAndFollow(ctx, call, func(tx task.Tx) error { return tx.RemoveAtOnce(call.Job) })
	} else if err = r.makeRoom(ctx, call, host); err == nil {
		t, err = r.Run(ctx, call)
	}
	// Another caller's removal may have come first.
	isRemoved := t != nil && (t.GetRemoved() && ctx.Err() == nil || apierr.Is(err, apierr.NotFound))
	switch {
	case !isRemoved:
		return t, err
	case task.OwesPurge(t):
		return r.awaitPurge(ctx, t)
	}
	return t, r.TrimTombstone(ctx, t)
}

// Purge drops the checkpoints of a task that is removed already.
func (r *Runner) Purge(ctx context.Context, t *pb.Task, env *commonv1.Environment) (*pb.Task, error) {
	r.hosts.Of(t.GetSpec().GetHost()).Greet(env)
	t, err := r.Stop(ctx, t.GetId(), records.Mark{}, func(tx task.Tx) { tx.Purge(time.Now()) })
	if err != nil {
		return nil, err
	}
	return r.awaitPurge(ctx, t)
}

// awaitPurge waits for one try at dropping the checkpoints. If that fails, the task that it returns still owes it.
func (r *Runner) awaitPurge(ctx context.Context, t *pb.Task) (*pb.Task, error) {
	t, err := r.store.Await(ctx, t.GetId(), func(t *pb.Task) bool {
		return len(t.GetJobs()) == 0 || t.GetJobs()[0].GetNotBefore() != nil
	})
	if err != nil {
		return nil, err
	}
	return t, r.TrimTombstone(ctx, t)
}

// TrimTombstone deletes the history of a removed task that has no jobs left, and
// its record too once there is nothing to restore.
func (r *Runner) TrimTombstone(ctx context.Context, t *pb.Task) error {
	switch {
	case !t.GetRemoved() || len(t.GetJobs())+len(t.GetNotices()) > 0:
		return nil
	case !task.IsRestorable(t, time.Now()):
		return r.store.Delete(ctx, t.GetId())
	}
	if err := r.store.DeleteHistory(ctx, t.GetId()); err != nil {
		return err
	}
	_, err := r.store.Change(ctx, t.GetId(), records.Mark{}, task.Tx.Trim)
	return err
}
