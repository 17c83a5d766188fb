package task

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// Short names for the contract's states.
const (
	Launching            = pb.TaskState_TASK_STATE_LAUNCHING
	Running              = pb.TaskState_TASK_STATE_RUNNING
	AwaitingAnswer       = pb.TaskState_TASK_STATE_AWAITING_ANSWER
	Checking             = pb.TaskState_TASK_STATE_CHECKING
	Recovering           = pb.TaskState_TASK_STATE_RECOVERING
	AwaitingConfirmation = pb.TaskState_TASK_STATE_AWAITING_CONFIRMATION
	Completed            = pb.TaskState_TASK_STATE_COMPLETED
	Failed               = pb.TaskState_TASK_STATE_FAILED
	Cancelled            = pb.TaskState_TASK_STATE_CANCELLED
)

const maxPendingTurns = 100

// AtRest reports whether a task has no turn under way or waiting.
func AtRest(t *pb.Task) bool { return len(t.GetPendingTurns()) == 0 }

// Change is a task that is being changed. Its methods are the only way in which
// a task moves.
type Change struct {
	Task *pb.Task
	// Append adds an event to the task's history, and returns its sequence number.
	Append func(*pb.TaskEvent) int64
}

// Enter moves the task to a state.
func (c Change) Enter(state pb.TaskState) {
	if c.Task.GetState() != state {
		c.Task.State = state
		c.Append(&pb.TaskEvent{Kind: &pb.TaskEvent_State{State: state}})
	}
}

// Prompt adds a turn, which begins at once if the task is at rest.
func (c Change) Prompt(text string) error {
	if err := checkPrompt(text); err != nil {
		return err
	}
	if len(c.Task.GetPendingTurns()) >= maxPendingTurns {
		return apierr.New(apierr.WrongState, "%d prompts wait already; let some finish, or stop the task", maxPendingTurns)
	}
	turn := c.Append(&pb.TaskEvent{Kind: &pb.TaskEvent_Prompt{Prompt: text}})
	if c.Task.PendingTurns = append(c.Task.PendingTurns, turn); len(c.Task.GetPendingTurns()) == 1 {
		c.beginTurn()
	}
	return nil
}

func (c Change) beginTurn() {
	c.Task.CurrentTurn = c.Task.GetPendingTurns()[0]
	c.Task.ActiveError, c.Task.GateResult, c.Task.RunId = nil, nil, ""
	c.Enter(Launching)
}

// Stop drops the turns that wait, and asks the one under way to end.
func (c Change) Stop() {
	if !AtRest(c.Task) {
		c.Task.PendingTurns, c.Task.Stopping = c.Task.GetPendingTurns()[:1], true
	}
}

// Materialize records where the task's files are.
func (c Change) Materialize(w *materializerv1.Workspace) {
	c.Task.WorkspacePath, c.Task.Sources = w.GetDirectory(), w.GetSources()
}

// Observe records activity on the host, and keeps track of its questions.
func (c Change) Observe(activities []*commonv1.Activity) {
	for _, a := range activities {
		c.Append(&pb.TaskEvent{Kind: &pb.TaskEvent_Activity{Activity: a}})
		if question := a.GetQuestion(); question != nil {
			c.Task.Questions = append(c.Task.Questions, question)
			c.Enter(AwaitingAnswer)
		}
		c.settle(a.GetRuling().GetQuestionId())
	}
}

// settle drops a question that has been answered or withdrawn.
func (c Change) settle(questionID string) {
	c.Task.Questions = slices.DeleteFunc(c.Task.GetQuestions(), func(q *commonv1.Question) bool { return q.GetId() == questionID })
	if c.Task.GetState() == AwaitingAnswer && len(c.Task.GetQuestions()) == 0 {
		c.Enter(Running)
	}
}

// Check records how the gate ended.
func (c Change) Check(result *commonv1.CommandResult) {
	c.Task.GateResult = result
	c.Append(&pb.TaskEvent{Kind: &pb.TaskEvent_GateResult{GateResult: result}})
}

// Recover records the run that deals with a red gate.
func (c Change) Recover(runID string) {
	c.Task.RunId = runID
	c.Enter(Recovering)
}

// Mirror copies a run's events into the task's history, so that one stream
// tells the whole story.
func (c Change) Mirror(events []*recoveryv1.RunEvent) {
	for _, event := range events {
		entry := event.GetEntry()
		if entry == nil {
			c.Append(&pb.TaskEvent{Kind: &pb.TaskEvent_Activity{Activity: event.GetActivity()}})
			continue
		}
		c.Append(&pb.TaskEvent{Kind: &pb.TaskEvent_Recovery{Recovery: entry}})
		if entry.GetTransition() == recoveryv1.Transition_TRANSITION_CONFIRMATION_REQUESTED {
			c.Enter(AwaitingConfirmation)
		} else {
			c.Enter(Recovering)
		}
	}
}

// Finish ends the turn under way in one of the states of rest, and begins the
// next if one waits. fault is for the state Failed.
func (c Change) Finish(state pb.TaskState, fault *commonv1.Fault, now time.Time) {
	t := c.Task
	// A fixer's prompt is not the task's.
	if refused := t.GetState() == Running && fault.GetPromptUnsent(); t.GetState() != Launching && !refused {
		t.UnsentTurns = nil
	} else if state == Failed && len(t.GetUnsentTurns()) < maxPendingTurns {
		t.UnsentTurns = append(t.UnsentTurns, t.GetCurrentTurn())
	}
	t.Questions, t.Stopping, t.WaitingForEnvironment, t.PendingTurns = nil, false, false, t.GetPendingTurns()[1:]
	if state == Failed {
		t.ActiveError = &pb.TaskFailure{
			Category: fault.GetCategory(), Message: fault.GetMessage(), Details: fault.GetDetails(), OccurredAt: timestamppb.New(now),
			Runtime: fault.GetRuntime(),
		}
		c.Append(&pb.TaskEvent{Kind: &pb.TaskEvent_Failure{Failure: t.GetActiveError()}})
	}
	c.Enter(state)
	if !AtRest(t) {
		c.beginTurn()
	}
}
