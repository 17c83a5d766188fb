package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/control/records"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/fixpolicy"
	"github.com/recoup/recoup/internal/model/usage"
	"github.com/recoup/recoup/internal/server/rpc"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
)

func startRecovery(ctx context.Context, s *step) error {
	// A run that was asked for during the turn is the turn's. A second would be refused the freeze.
	if id := s.task.GetRunId(); id != "" {
		return s.change(ctx, func(tx task.JobTx) { tx.RunStarted(id) })
	}
	req, err := s.RunRequest(ctx, s.task)
	if errors.Is(err, usage.ErrOverBudget) {
		return s.change(ctx, func(tx task.JobTx) { tx.RunUnaffordable(err) })
	} else if err != nil {
		return err
	}
	resp, err := s.recovery.StartRun(ctx, req)
	switch {
	case err == nil:
		return s.change(ctx, func(tx task.JobTx) { tx.RunStarted(resp.GetRun().GetAttemptId()) })
	case ctx.Err() != nil:
		return err
	case rpc.Transient(err):
		return errors.Join(err, s.changeAt(ctx, records.Once(s.markName("start_recovery/note")), func(tx task.JobTx) {
			tx.Note("The recovery service does not answer. The task waits for it.")
		}))
	}
	return s.change(ctx, func(tx task.JobTx) { tx.RunRefused(err) })
}

// RunRequest returns the request for a run that heals a task's current turn.
func (r *Runner) RunRequest(ctx context.Context, t *pb.Task) (*recoveryv1.StartRunRequest, error) {
	id, turn := t.GetId(), t.GetCurrentTurn()
	job := task.FindJob(t, turn)
	policy := task.Policy(t, job)
	if fixpolicy.Costs(policy) {
		left, err := task.BudgetLeft(t)
		if err != nil {
			return nil, err
		}
		policy.BudgetUsd = cmp.Or(left, policy.GetBudgetUsd())
	}
	req := &recoveryv1.StartRunRequest{RequestId: fmt.Sprintf("%s-turn-%d", id, turn), TaskId: id, Policy: policy}
	purpose := r.firstAndLatestPrompt
	if sync := task.SyncOf(job); sync != nil {
		req.RequestId += fmt.Sprint("-round-", sync.GetRound())
		purpose = r.allPrompts
	}
	prompt, err := purpose(ctx, t)
	switch {
	case task.IsResolving(job):
		req.Failure, req.Target = task.ConflictRun(t, job, prompt)
	case task.IsForChecks(job):
		red, readErr := r.redChecks(ctx, t)
		req.Failure, req.Target = task.ChecksFailure(red), task.Target(t, prompt)
		err = errors.Join(err, readErr)
	default:
		req.Failure, req.Target = &recoveryv1.Failure{FailedStep: "gate", GateResult: t.GetGateResult()}, task.Target(t, prompt)
	}
	return req, err
}

// firstAndLatestPrompt has both, since the first sets the task, and a later one may only say "go on".
func (r *Runner) firstAndLatestPrompt(ctx context.Context, t *pb.Task) (string, error) {
	first, firstErr := r.store.Opening(ctx, t.GetId(), 1)
	latest, err := r.store.Opening(ctx, t.GetId(), t.GetCurrentTurn())
	prompt := first.GetPrompt()
	if t.GetCurrentTurn() != 1 && latest.GetPrompt() != "" {
		prompt = clip.Head(redact.New(nil).String(prompt), 32<<10) + "\n\nAnd most recently:\n\n" + latest.GetPrompt()
	}
	return prompt, errors.Join(firstErr, err)
}

// allPrompts is for a sync, which may collide with what any of them asked for.
func (r *Runner) allPrompts(ctx context.Context, t *pb.Task) (string, error) {
	prompts := clip.NewBuffer(32<<10, 24<<10)
	for after := int64(0); after < t.GetCurrentTurn(); {
		events, err := r.store.Events(ctx, t.GetId(), after, t.GetCurrentTurn())
		if err != nil || len(events) == 0 {
			return "", cmp.Or(err, errors.New("the task's history cannot be read"))
		}
		for _, event := range events {
			if event.GetPrompt() != "" {
				fmt.Fprintf(prompts, "%s\n\n", redact.New(nil).String(event.GetPrompt()))
			}
		}
		after += int64(len(events))
	}
	return strings.ToValidUTF8(string(prompts.Bytes()), ""), nil
}

// cancelRecovery fails, and so is tried again, while the run's host applies its patch, which is never cut short.
func cancelRecovery(ctx context.Context, s *step) error {
	id := s.task.GetRunId()
	_, err := s.recovery.CancelRun(ctx, &recoveryv1.CancelRunRequest{RunId: id, Reason: task.WhyStopped(s.task)})
	if apierr.Is(err, apierr.WrongState) {
		if resp, _ := s.recovery.GetRun(ctx, &recoveryv1.GetRunRequest{RunId: id}); resp.GetRun().GetEnding() != nil {
			err = nil // It has ended by itself.
		}
	}
	if err != nil && !apierr.Is(err, apierr.NotFound) {
		return err
	}
	return s.change(ctx, task.JobTx.RunCancelled)
}

// followRecovery copies the run's events into the task's history, until the run has ended.
func followRecovery(ctx context.Context, s *step) error {
	mark := s.markName("follow_recovery/events")
	after, err := s.store.Position(ctx, s.taskID, mark)
	if err != nil {
		return err
	}
	var run *recoveryv1.Run
	for resp, err := range rpc.Messages(s.recovery.WatchRun(ctx, &recoveryv1.WatchRunRequest{RunId: s.task.GetRunId(), AfterSequence: after})) {
		if apierr.Is(err, apierr.NotFound) {
			return s.change(ctx, task.JobTx.RunLost)
		}
		if err == nil {
			err = s.mirror(ctx, mark, resp)
		}
		if err != nil {
			return err
		}
		run = resp.GetRun()
	}
	var states []*materializerv1.SourceState
	if run.GetState() == recoveryv1.RunState_RUN_STATE_RECOVERED && !task.IsResolving(s.job) && task.HasWorktree(s.task) {
		limited, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		// Ignore the error: a landing then only runs the gate once more than it had to.
		states, _ = s.host.InspectWithTrees(limited, s.task.GetSources(), s.environmentID())
	}
	return s.change(ctx, func(tx task.JobTx) { tx.RunEnded(run, states...) })
}

func (s *step) mirror(ctx context.Context, markName string, resp *recoveryv1.WatchRunResponse) error {
	if events := resp.GetEvents(); len(events) > 0 {
		mark := records.Mark{Name: markName, Position: events[len(events)-1].GetSequence()}
		if err := s.changeAt(ctx, mark, func(tx task.JobTx) { tx.Mirror(events) }); err != nil {
			return err
		}
	}
	if run := resp.GetRun(); run != nil && !proto.Equal(run.GetWait(), s.task.GetWait()) {
		if err := s.change(ctx, func(tx task.JobTx) { tx.RunWaits(run.GetWait()) }); err != nil {
			return err
		}
	}
	if waiting := resp.GetRun().GetWaitingForEnvironment(); waiting || s.task.GetWaitingForEnvironment() {
		return s.change(ctx, func(tx task.JobTx) { tx.Task.WaitingForEnvironment = waiting })
	}
	return nil
}
