package turn

import (
	"context"
	"errors"
	"time"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/control/durable"
	"github.com/recoup/recoup/internal/control/records"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/server/rpc"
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
		// A second run would be refused the freeze.
		if id := s.task.GetRunId(); id != "" {
			return outcome{Next: task.Recovering}, s.once(ctx, "done", func(c task.Change) { c.Recover(id) })
		}
		req, err := e.RunRequest(ctx, s.task)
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

// RunRequest returns the request for a run that heals a task's current turn.
func (t *Turns) RunRequest(ctx context.Context, stored *pb.Task) (*recoveryv1.StartRunRequest, error) {
	id, turn := stored.GetId(), stored.GetCurrentTurn()
	// The first prompt sets the task, and a later one may only say "go on".
	first, firstErr := t.store.Opening(ctx, id, 1)
	latest, err := t.store.Opening(ctx, id, turn)
	prompt := first.GetPrompt()
	if turn != 1 && latest.GetPrompt() != "" {
		prompt = clip.Head(redact.New(nil).String(prompt), 32<<10) + "\n\nAnd most recently:\n\n" + latest.GetPrompt()
	}
	return &recoveryv1.StartRunRequest{
		RequestId: input{TaskID: id, Turn: turn}.id(), TaskId: id, Policy: stored.GetSpec().GetRecovery(), Target: task.Target(stored, prompt),
		Failure: &recoveryv1.Failure{FailedStep: "gate", GateResult: stored.GetGateResult()},
	}, errors.Join(firstErr, err)
}

// cancelExpectedRun keeps a run that waits for the turn's end from going on after a stop.
func (s *step) cancelExpectedRun(ctx context.Context) error {
	if s.task.GetRunId() == "" || !s.task.GetStopping() {
		return nil
	}
	if _, err := s.recovery.CancelRun(ctx, &recoveryv1.CancelRunRequest{RunId: s.task.GetRunId()}); rpc.Transient(err) {
		return err
	}
	return nil // Else it has ended already.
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
