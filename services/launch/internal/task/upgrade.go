package task

import (
	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
)

// Version1Step is a step that the workflow of a turn had finished under version 1.
type Version1Step struct {
	Name string
	// Next is the state that the task was to go on in, and Fault is for the state Failed.
	Next  pb.TaskState    `json:"next"`
	Fault *commonv1.Fault `json:"fault"`
}

var version1Steps = map[string]pb.JobStep{
	"materialize":     StepMaterialize,
	"open_session":    StepOpenSession,
	"turn":            StepTurn,
	"gate":            StepGate,
	"start_recovery":  StepStartRecovery,
	"follow_recovery": StepFollowRecovery,
	"publish":         StepPublish,
}

// NeedsUpgrade reports whether version 1 left a task with turns that are not yet jobs.
func NeedsUpgrade(t *pb.Task) bool { return !AtRest(t) && len(t.GetJobs()) == 0 }

// Upgrade makes jobs of the turns that version 1 left, given the steps that the current one had finished.
// It keeps the names that the turn has on the host, so that work under way there is attached to and not repeated.
func (tx Tx) Upgrade(finished []Version1Step) {
	t := tx.Task
	if !NeedsUpgrade(t) {
		return
	}
	turns, wasStopping := t.GetPendingTurns(), t.GetStopping()
	for _, id := range turns {
		tx.enqueue(newTurn(id, pb.JobOrigin_JOB_ORIGIN_PERSON))
	}
	current := JobTx{tx, t.GetJobs()[0]}
	current.Hold()
	for _, step := range finished {
		current.replay(step)
	}
	current.catchUp()
	if wasStopping {
		// Prompts that came after the stop still follow it.
		queue := t.GetJobs()
		tx.setJobs(queue[:1:1])
		tx.stopTurns()
		tx.setJobs(queue)
	}
}

func (tx JobTx) replay(step Version1Step) {
	switch done, isWork := version1Steps[step.Name]; {
	case step.Name == "release" || step.Name == "release_published":
		tx.Job.Hold = nil
	case step.Next == Failed:
		tx.end(apierr.FromFault(step.Fault))
	case step.Next == Cancelled:
		tx.Job.Ending = &pb.JobEnding{Outcome: cancelled}
	case done == StepGate && tx.Task.GetSpec().GetGate() == nil:
		tx.Job.LastStep = StepInspect
	case isWork:
		tx.Job.LastStep = done
	}
	if step.Name == "publish" {
		tx.holdAsVersion1Published()
	}
}

// catchUp allows for the step that was under way.
func (tx JobTx) catchUp() {
	job := tx.Job
	// Version 1's host does not say which prompt it sent last, so none may be in doubt.
	job.GetTurn().AgentSeen = job.GetLastStep() == StepOpenSession
	switch work := nextWork(tx.Task, job); {
	case job.GetEnding() != nil:
	case work == StepInspect && tx.Task.GetState() == Checking:
		job.LastStep = StepInspect // The gate may be running, and what it does with git is no fault of the turn's.
	case work == StepInspect:
		tx.endConversation()
	case work == StepCheckpoint && job.GetHold() == nil:
		job.LastStep = StepCheckpoint // The commit may be under way, so it is too late for one.
		tx.holdAsVersion1Published()
	}
}

func (tx JobTx) holdAsVersion1Published() {
	tx.Job.Hold = &pb.Hold{Name: HoldName(tx.Task, tx.Job, 1) + "-publish"}
}

// Version1Hold returns the hold that version 1 gave a turn.
func Version1Hold(t *pb.Task, turn int64) *pb.Hold {
	return &pb.Hold{Name: HoldName(t, newTurn(turn, pb.JobOrigin_JOB_ORIGIN_PERSON), 1)}
}
