package cli

import (
	"context"
	"sync/atomic"

	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/server/rpc"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

type jobRequest interface{ GetTaskId() string }

type jobResponse interface{ GetUpdate() *launchv1.Update }

// runJob asks for a job, shows its activity, and returns its last message. A job outlives
// its caller, so Ctrl-C asks the server to stop it, and then waits for that.
func runJob[Req jobRequest, Resp jobResponse, Stream rpc.Stream[Resp]](
	interrupt context.Context, a *app, call func(context.Context, Req, ...grpc.CallOption) (Stream, error), req Req,
) (last Resp, _ error) {
	defer a.progress.EndLine()
	ctx, leave := context.WithCancel(context.WithoutCancel(interrupt))
	defer leave()
	var jobID atomic.Int64
	defer context.AfterFunc(interrupt, func() {
		if id := jobID.Load(); id == 0 {
			leave()
		} else if _, err := a.launch.StopTask(ctx, &launchv1.StopTaskRequest{TaskId: req.GetTaskId(), JobId: id}); err != nil {
			leave()
		}
	})()

	for resp, err := range rpc.Messages(call(ctx, req)) {
		if rpc.Transient(err) && jobID.Load() != 0 {
			return last, jobLeft{err, req.GetTaskId()}
		}
		if apierr.Is(err, apierr.OperationEnded) && interrupt.Err() != nil {
			a.progress.Notef("Stopped.")
		}
		if err != nil {
			a.progress.Output(apierr.From(err).Fault.GetDetails())
			return last, err
		}
		jobID.CompareAndSwap(0, resp.GetUpdate().GetJobId())
		for _, activity := range resp.GetUpdate().GetActivities() {
			a.progress.Activity(activity)
		}
		last = resp
	}
	return last, nil
}

// jobLeft is the loss of the server after it had accepted a job.
type jobLeft struct {
	cause  error
	taskID string
}

func (e jobLeft) Error() string {
	return "the server went away before it had said how this ended, and goes on with it when it is back; " +
		"`recoup task watch " + ids.Short(e.taskID) + "` says where the task stands"
}

func (e jobLeft) Unwrap() error { return e.cause }
