package turn

import (
	"context"
	"errors"
	"time"

	"github.com/recoup/recoup/internal/apierr"
	"github.com/recoup/recoup/internal/clip"
	"github.com/recoup/recoup/internal/durable"
	"github.com/recoup/recoup/internal/records"
	"github.com/recoup/recoup/internal/redact"
	"github.com/recoup/recoup/internal/rpc"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// startRecovery is not cut short by a stop: a run that it may have started
// must be known, so that it can be cancelled.
func (e *execution) startRecovery() outcome {
	return durable.Step(e.flow, "start_recovery", func(ctx context.Context) (outcome, error) {
		s, err := e.begin(ctx, "start_recovery")
		if err != nil {
			return outcome{}, err
		}
		req, err := s.runRequest(ctx)
		if err != nil {
			return outcome{}, err
		}
		resp, err := e.recovery.StartRun(ctx, req)
		if rpc.Transient(err) {
			return outcome{}, errors.Join(err, s.note(ctx, "The recovery service does not answer. The task waits for it."))
		} else if err != nil {
			return gateFailed("recovery refused to start: " + apierr.From(err).Message), nil
		}
		return outcome{Next: task.Recovering}, s.once(ctx, "done", func(c task.Change) { c.Recover(resp.GetRun().GetAttemptId()) })
	})
}

func (s *step) runRequest(ctx context.Context) (*recoveryv1.StartRunRequest, error) {
	// The first prompt sets the task, and a later one may only say "go on".
	first, firstErr := s.store.Opening(ctx, s.TaskID, 1)
	latest, err := s.store.Opening(ctx, s.TaskID, s.Turn)
	prompt := first.GetPrompt()
	if s.Turn != 1 && latest.GetPrompt() != "" {
		prompt = clip.Head(redact.New(nil).String(prompt), 32<<10) + "\n\nAnd most recently:\n\n" + latest.GetPrompt()
	}
	return &recoveryv1.StartRunRequest{
		RequestId: s.id(), TaskId: s.TaskID, Policy: s.task.GetSpec().GetRecovery(), Target: task.Target(s.task, prompt),
		Failure: &recoveryv1.Failure{FailedStep: "gate", GateResult: s.task.GetGateResult()},
	}, errors.Join(firstErr, err)
}

// followRecovery watches the run to its end, which may wait for a person.
func (e *execution) followRecovery() outcome {
	return durable.Untraced(e.flow, "follow_recovery", func(ctx context.Context) (outcome, error) {
		s, err := e.begin(ctx, "follow_recovery")
		if err != nil {
			return outcome{}, err
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		go e.cancelRunOnStop(ctx, s.task.GetRunId())

		after, err := s.store.Position(ctx, s.TaskID, s.key("events"))
		if err != nil {
			return outcome{}, err
		}
		var run *recoveryv1.Run
		for resp, err := range rpc.Messages(e.recovery.WatchRun(ctx, &recoveryv1.WatchRunRequest{RunId: s.task.GetRunId(), AfterSequence: after})) {
			if err == nil {
				err = s.mirror(ctx, resp)
			}
			if err != nil {
				return outcome{}, err
			}
			run = resp.GetRun()
		}
		return outcomeOf(run), nil
	})
}

func (s *step) mirror(ctx context.Context, resp *recoveryv1.WatchRunResponse) error {
	if events := resp.GetEvents(); len(events) > 0 {
		mark := records.Mark{Name: s.key("events"), Position: events[len(events)-1].GetSequence()}
		if err := s.change(ctx, mark, func(c task.Change) { c.Mirror(events) }); err != nil {
			return err
		}
	}
	if waiting := resp.GetRun().GetWaitingForEnvironment(); waiting || s.task.GetWaitingForEnvironment() {
		return s.change(ctx, records.Mark{}, func(c task.Change) { c.Task.WaitingForEnvironment = waiting })
	}
	return nil
}

// cancelRunOnStop keeps asking, because a run refuses while it applies its patch.
func (e *execution) cancelRunOnStop(ctx context.Context, runID string) {
	for ctx.Err() == nil {
		if _, err := e.store.Await(ctx, e.TaskID, (*pb.Task).GetStopping); err == nil {
			if _, err := e.recovery.CancelRun(ctx, &recoveryv1.CancelRunRequest{RunId: runID}); err == nil {
				return
			}
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
		}
	}
}

func outcomeOf(run *recoveryv1.Run) outcome {
	switch run.GetState() {
	case recoveryv1.RunState_RUN_STATE_RECOVERED:
		return outcome{Next: task.Completed}
	case recoveryv1.RunState_RUN_STATE_CANCELLED:
		return outcome{Next: task.Cancelled}
	}
	// A fixer that needs a login, say, is the thing to tell the user about.
	if fault := run.GetEnding().GetFault(); fault != nil {
		return outcome{Next: task.Failed, Fault: fault}
	}
	return gateFailed(run.GetEnding().GetReason())
}

func gateFailed(why string) outcome {
	return outcome{Next: task.Failed, Fault: apierr.FaultOf(apierr.Fault(apierr.GateFailed, nil, "the gate is red: %s", why))}
}
