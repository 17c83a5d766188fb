package jobs

import (
	"context"
	"errors"

	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/control/records"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/callers"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// Call is a caller's request for a job that is not a turn, and whose result they wait for.
type Call struct {
	// Task is as the caller found it.
	Task *pb.Task
	// Job gets its id when it is queued.
	Job *pb.Job
	// Environment may be nil.
	Environment *commonv1.Environment
	// Report is given the job's id, and then its activity as it happens.
	Report func(*pb.Update) error
	// Observe, if set, is given each of the task's events while the job lasts.
	Observe func(*pb.TaskEvent)
}

// Run queues a job and follows it to its end, and returns the task as it then is.
// If the caller goes away, the job goes on.
func (r *Runner) Run(ctx context.Context, call Call) (*pb.Task, error) {
	var err error
	call.Job.EnvironmentId, err = r.Lend(ctx, call.Task, call.Environment)
	// A host that is out of reach is for the job to meet.
	if err != nil && !hostclient.IsUnreachable(r.hosts.Of(call.Task.GetSpec().GetHost()).Explain(err)) {
		return nil, err
	}
	return r.queueAndFollow(ctx, call, func(tx task.Tx) error { return tx.Submit(call.Job, callers.OfRequest(call.Environment)) })
}

func (r *Runner) queueAndFollow(ctx context.Context, call Call, queue func(task.Tx) error) (*pb.Task, error) {
	t, err := r.store.Try(context.WithoutCancel(ctx), call.Task.GetId(), records.Mark{}, queue)
	if err != nil {
		return nil, err
	}
	if err := r.Start(t); err != nil {
		return nil, err
	}
	id := call.Job.GetId()
	if err := call.Report(&pb.Update{JobId: id}); err != nil {
		return nil, err
	}
	var ending *pb.JobEnding
	// A job that goes on with this caller's variables has lost its own caller, so this one is told what it does.
	var resumed int64
	hasEnded := func(t *pb.Task) bool { return task.FindJob(t, id) == nil }
	err = r.store.Watch(ctx, t.GetId(), id, hasEnded, func(events []*pb.TaskEvent, latest *pb.Task) error {
		if latest != nil {
			t = latest
		}
		update := &pb.Update{JobId: id}
		for _, event := range events {
			if call.Observe != nil {
				call.Observe(event)
			}
			switch news := event.GetJob(); {
			case news.GetEnded() != nil && news.GetJobId() == id:
				ending = news.GetEnded()
			case news.GetActivity().GetHeal() != nil, news.GetActivity() != nil && (news.GetJobId() == id || news.GetJobId() == resumed):
				update.Activities = append(update.Activities, news.GetActivity())
			}
		}
		// Without this caller's variables, a job that a restart has cut off would hold this one up for ever.
		if latest.GetWaitingForEnvironment() && call.Environment != nil && !hasEnded(latest) && !task.IsTurn(latest.GetJobs()[0]) {
			if first := latest.GetJobs()[0]; first.GetId() != id && first.GetId() != resumed {
				resumed = first.GetId()
				update.Activities = append(update.Activities, task.Resumption(first)...)
			}
			missing, err := r.Supply(ctx, latest, call.Environment)
			if err != nil {
				return err
			}
			if len(missing) > 0 {
				update.Activities = append(update.Activities, &commonv1.Activity{Kind: &commonv1.Activity_Note{Note: hostclient.MissingNote(missing)}})
			}
		}
		if len(update.GetActivities()) == 0 {
			return nil
		}
		return call.Report(update)
	})
	if err != nil {
		return t, err
	}
	if t.GetFailedJob().GetId() == id && ctx.Err() == nil {
		// Ignore the error: the task then shows once more what this caller is told.
		_, _ = r.store.Change(ctx, t.GetId(), records.Mark{}, func(tx task.Tx) { tx.FailureTold(id) })
	}
	return t, task.ErrorOf(ending)
}

// Attach is Run for an attach, which is all or none, and none if its caller goes away first.
func (r *Runner) Attach(ctx context.Context, call Call) (*pb.Task, error) {
	if call.Environment != nil {
		// A restart loses the caller, and the loss of their variables is what then ends the attach.
		call.Environment.MemoryOnly = true
	}
	t, err := r.Run(ctx, call)
	if id := call.Job.GetId(); err != nil && id != 0 {
		// A job that has ended, as one that failed has, is left as it is.
		_, stopErr := r.Stop(context.WithoutCancel(ctx), call.Task.GetId(), records.Mark{}, func(tx task.Tx) { tx.StopJob(id) })
		if stopErr != nil && !apierr.Is(stopErr, apierr.NotFound) {
			return nil, errors.Join(err, stopErr)
		}
	}
	return t, err
}

// Stop makes a change that asks jobs to end. One that was waiting in the queue needs a driver to end it.
func (r *Runner) Stop(ctx context.Context, taskID string, mark records.Mark, stop func(task.Tx)) (*pb.Task, error) {
	t, err := r.store.Change(ctx, taskID, mark, stop)
	if err != nil {
		return nil, err
	}
	return t, r.Start(t)
}
