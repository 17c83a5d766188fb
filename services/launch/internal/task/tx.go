package task

import (
	"slices"

	"github.com/recoup/recoup/internal/control/hostclient"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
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
	Waiting              = pb.TaskState_TASK_STATE_WAITING
	Syncing              = pb.TaskState_TASK_STATE_SYNCING
	Landing              = pb.TaskState_TASK_STATE_LANDING
)

// Tx is a task that is being changed, within one transaction of the store. Its methods
// are the only way in which a task moves.
type Tx struct {
	Task *pb.Task
	// Append adds an event to the task's history, and returns its sequence number.
	Append func(*pb.TaskEvent) int64
}

// Enter moves the task to a state.
func (tx Tx) Enter(state pb.TaskState) {
	if tx.Task.GetState() != state {
		tx.Task.State = state
		tx.Append(&pb.TaskEvent{Kind: &pb.TaskEvent_State{State: state}})
	}
}

// Observe records activity on the host, and keeps track of its questions.
func (tx Tx) Observe(activities []*commonv1.Activity) {
	for _, a := range activities {
		tx.Append(&pb.TaskEvent{Kind: &pb.TaskEvent_Activity{Activity: a}})
		if question := a.GetQuestion(); question != nil {
			tx.Task.Questions = append(tx.Task.Questions, question)
			tx.Enter(AwaitingAnswer)
		}
		tx.settle(a.GetRuling().GetQuestionId())
	}
}

// Note records a line of Recoup's own.
func (tx Tx) Note(text string) { tx.Observe(note(text)) }

// NoteMissing names the variables, if any, that the task had before a restart and now goes on without.
func (tx Tx) NoteMissing(names []string) {
	if len(names) > 0 {
		tx.Note(hostclient.MissingNote(names))
	}
}

func note(text string) []*commonv1.Activity {
	return []*commonv1.Activity{{Kind: &commonv1.Activity_Note{Note: text}}}
}

// settle drops a question that has been answered or withdrawn.
func (tx Tx) settle(questionID string) {
	tx.Task.Questions = slices.DeleteFunc(tx.Task.GetQuestions(), func(q *commonv1.Question) bool { return q.GetId() == questionID })
	if tx.Task.GetState() == AwaitingAnswer && len(tx.Task.GetQuestions()) == 0 {
		tx.Enter(Running)
	}
}
