package task

import (
	"slices"
	"time"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// Short names for the contract's states.
const (
	Queued               = pb.TaskState_TASK_STATE_QUEUED
	Launching            = pb.TaskState_TASK_STATE_LAUNCHING
	Running              = pb.TaskState_TASK_STATE_RUNNING
	AwaitingAnswer       = pb.TaskState_TASK_STATE_AWAITING_ANSWER
	Checking             = pb.TaskState_TASK_STATE_CHECKING
	Recovering           = pb.TaskState_TASK_STATE_RECOVERING
	AwaitingConfirmation = pb.TaskState_TASK_STATE_AWAITING_CONFIRMATION
	Completed            = pb.TaskState_TASK_STATE_COMPLETED
	Failed               = pb.TaskState_TASK_STATE_FAILED
	Cancelled            = pb.TaskState_TASK_STATE_CANCELLED
	Created              = pb.TaskState_TASK_STATE_CREATED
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

// Prompt adds a turn, which begins at once if the task is at rest. It then goes
// before any that are held, since it is the answer to the failure that holds them.
func (c Change) Prompt(text string) error {
	if err := checkPrompt(text); err != nil {
		return err
	}
	if len(c.Task.GetPendingTurns())+len(c.Task.GetHeldTurns()) >= maxPendingTurns {
		return apierr.New(apierr.WrongState, "%d prompts wait already; let some finish, or stop the task", maxPendingTurns)
	}
	turn := c.Append(&pb.TaskEvent{Kind: &pb.TaskEvent_Prompt{Prompt: text}})
	if AtRest(c.Task) {
		c.resumeWith(turn)
	} else {
		c.Task.PendingTurns = append(c.Task.PendingTurns, turn)
	}
	return nil
}

// resumeWith begins a turn of a task that is at rest, and lines up the held ones behind it.
func (c Change) resumeWith(turn int64) {
	c.Task.PendingTurns = append([]int64{turn}, c.Task.GetHeldTurns()...)
	c.Task.HeldTurns = nil
	c.beginTurn()
}

func (c Change) beginTurn() {
	c.Task.CurrentTurn = c.Task.GetPendingTurns()[0]
	c.Task.Stage, c.Task.GateResult, c.Task.RunId, c.Task.Step = pb.Stage_STAGE_LAUNCH, nil, "", ""
	c.Enter(Launching)
}

// Hold keeps a new task's prompt for a launch that a person asks for.
func (c Change) Hold(prompt string) {
	c.Task.UnsentTurns, c.Task.Stage = []int64{c.Append(&pb.TaskEvent{Kind: &pb.TaskEvent_Prompt{Prompt: prompt}})}, pb.Stage_STAGE_LAUNCH
	c.Enter(Created)
}

// StartSession records that the launch has come as far as the agent.
func (c Change) StartSession() {
	c.Task.Session = &pb.TaskSession{Id: c.Task.GetId(), State: pb.SessionState_SESSION_STATE_STARTING}
}

// OpenSession records that the agent runs, and so that any failure is past.
func (c Change) OpenSession(agentInfo, model string) {
	c.Task.Session = &pb.TaskSession{Id: c.Task.GetId(), State: pb.SessionState_SESSION_STATE_OPEN, AgentInfo: agentInfo, Model: model}
	c.Task.Stage, c.Task.ActiveError, c.Task.DidNothing = pb.Stage_STAGE_TURN, nil, false
	c.Enter(Running)
}

// EndConversation records that the agent's part of the turn is done.
func (c Change) EndConversation() {
	if c.Task.Stage, c.Task.ActiveError = pb.Stage_STAGE_GATE, nil; c.Task.GetSession() != nil {
		c.Task.Session.State = pb.SessionState_SESSION_STATE_OPEN
	}
}

// Stop drops the turns that wait or are held, and asks the one under way to end.
func (c Change) Stop() {
	if len(c.Task.GetHeldTurns()) > 0 {
		c.Task.HeldTurns = nil
		c.Note("The held prompts were dropped.")
	}
	if !AtRest(c.Task) {
		c.Task.PendingTurns, c.Task.Stopping = c.Task.GetPendingTurns()[:1], true
	}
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

// Note records a line of Recoup's own.
func (c Change) Note(text string) {
	c.Observe([]*commonv1.Activity{{Kind: &commonv1.Activity_Note{Note: text}}})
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

// ExpectRun records a run that was asked for during a turn, and waits for its end.
func (c Change) ExpectRun(turn int64, runID string) {
	if !AtRest(c.Task) && c.Task.GetCurrentTurn() == turn && c.Task.GetState() != Recovering && c.Task.GetState() != AwaitingConfirmation {
		c.Task.RunId = runID
	}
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

// Ending is how a turn ended.
type Ending struct {
	// State is one of rest, and Fault is for the state Failed.
	State pb.TaskState
	Fault *commonv1.Fault
	// ReviewIsOver offers MarkReviewDone with the failure.
	ReviewIsOver bool
}

// Finish ends a turn, and begins the next if one waits. After a failure those that wait
// are held, since they were written for a turn that worked, and would hide the failure.
// A turn that is no longer the one under way changes nothing.
func (c Change) Finish(turn int64, end Ending, now time.Time) {
	t := c.Task
	if AtRest(t) || t.GetCurrentTurn() != turn {
		return
	}
	end = c.byDeadline(end)
	// A fixer's prompt is not the task's.
	if t.GetStage() == pb.Stage_STAGE_TURN && end.Fault.GetPromptUnsent() {
		t.Stage = pb.Stage_STAGE_LAUNCH
	}
	if t.GetStage() != pb.Stage_STAGE_LAUNCH {
		t.UnsentTurns = nil
	} else if end.State == Failed && len(t.GetUnsentTurns()) < maxPendingTurns {
		t.UnsentTurns = append(t.UnsentTurns, turn)
	}
	t.Questions, t.Stopping, t.WaitingForEnvironment, t.PendingTurns = nil, false, false, t.GetPendingTurns()[1:]
	if end.State == Failed {
		if t.GetSession() != nil {
			t.Session.State = pb.SessionState_SESSION_STATE_FAILED
		}
		c.fail(end.Fault, ids.New(), end.ReviewIsOver, now)
		t.HeldTurns, t.PendingTurns = t.GetPendingTurns(), nil
	}
	c.Enter(end.State)
	if !AtRest(t) {
		c.beginTurn()
	}
}
