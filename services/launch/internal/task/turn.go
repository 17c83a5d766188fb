package task

import (
	"cmp"
	"time"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
)

const maxPendingTurns = 100

// CheckPrompt refuses what Prompt would.
func CheckPrompt(t *pb.Task, text string) error {
	if err := cmp.Or(checkPrompt(text), checkNotRemoved(t)); err != nil {
		return err
	}
	if len(t.GetPendingTurns())+len(t.GetHeldTurns()) >= maxPendingTurns {
		return apierr.New(apierr.WrongState, "%d prompts wait already; let some finish, or stop the task", maxPendingTurns)
	}
	return nil
}

// Prompt adds a turn, which begins at once if the task is at rest. It then goes
// before any that are held, since it is the answer to the failure that holds them.
func (tx Tx) Prompt(text string) error {
	if err := CheckPrompt(tx.Task, text); err != nil {
		return err
	}
	turn := newTurn(tx.Append(&pb.TaskEvent{Kind: &pb.TaskEvent_Prompt{Prompt: text}}), pb.JobOrigin_JOB_ORIGIN_PERSON)
	if AtRest(tx.Task) {
		tx.Task.Discard = nil // Whoever sends this has had the summary.
		tx.resumeWith(turn)
	} else {
		tx.enqueue(turn)
	}
	return nil
}

func newTurn(id int64, origin pb.JobOrigin) *pb.Job {
	return &pb.Job{Id: id, Origin: origin, Kind: &pb.Job_Turn{Turn: new(pb.TurnJob)}}
}

// resumeWith begins a turn of a task that is at rest, and lines up the held ones behind it.
func (tx Tx) resumeWith(turn *pb.Job) {
	tx.enqueue(turn)
	for _, held := range tx.Task.GetHeldTurns() {
		tx.enqueue(newTurn(held, pb.JobOrigin_JOB_ORIGIN_PERSON))
	}
	tx.Task.HeldTurns = nil
	tx.beginTurn()
}

// takeNextTurn makes the first that waits the current one. Each that a person asked for begins with the task's own agent.
func (tx Tx) takeNextTurn() {
	t := tx.Task
	tx.takeNextSpec()
	t.CurrentTurn = t.GetPendingTurns()[0]
	job := FindJob(t, t.GetCurrentTurn())
	t.Stage, t.RunId, t.RedBaseAccepted = pb.Stage_STAGE_SYNC, "", false
	if SyncOf(job) == nil {
		t.Stage, t.GateResult, t.Step = pb.Stage_STAGE_LAUNCH, nil, ""
		t.Unfinished, t.Landed = nil, false
	}
	if !job.GetTurn().GetAutomatic() {
		t.Tries = nil
	}
	if job.GetOrigin() == pb.JobOrigin_JOB_ORIGIN_PERSON && SyncOf(job) == nil {
		tx.dropUnanswered()
	}
	tx.forgetFollowEnding()
}

func (tx Tx) beginTurn() {
	t := tx.Task
	tx.takeNextTurn()
	tx.Enter(workingState(t, FindJob(t, t.GetCurrentTurn())))
	if first := t.GetJobs()[0]; !IsTurn(first) {
		tx.Note("The prompt waits for the task's " + KindName(first) + " to end.")
	}
}

// KeepPrompt keeps a new task's prompt for a launch that a person asks for.
func (tx Tx) KeepPrompt(prompt string) {
	tx.Task.UnsentTurns = []int64{tx.Append(&pb.TaskEvent{Kind: &pb.TaskEvent_Prompt{Prompt: prompt}})}
	tx.Task.Stage = pb.Stage_STAGE_LAUNCH
	tx.Enter(Created)
}

// Ending is how a turn ended.
type Ending struct {
	// State is one of rest, and Fault is for the state Failed.
	State pb.TaskState
	Fault *commonv1.Fault
	// ReviewIsOver offers MarkReviewDone with the failure.
	ReviewIsOver bool
}

func turnEnding(ending *pb.JobEnding, reviewIsOver bool) Ending {
	switch ending.GetOutcome() {
	case succeeded:
		return Ending{State: Completed}
	case cancelled:
		return Ending{State: Cancelled}
	}
	return Ending{State: Failed, Fault: apierr.FaultOf(ErrorOf(ending)), ReviewIsOver: reviewIsOver}
}

// Finish ends a turn, and begins its next try, or else the next turn if one waits. After a failure
// that is not tried again, those that wait are held, since they were written for a turn that worked, and would hide the failure.
// A turn that is no longer the one under way changes nothing.
func (tx Tx) Finish(turn int64, end Ending, now time.Time) {
	t := tx.Task
	if AtRest(t) || t.GetCurrentTurn() != turn {
		return
	}
	job := FindJob(t, turn)
	wasCutOff := end.State == Cancelled || isHostsFault(end.Fault)
	if wasCutOff && job.GetTurn().GetAgentSeen() && t.GetStage() == pb.Stage_STAGE_TURN {
		// The host's last word on what the turn used has not come.
		tx.addAgentUsage(&commonv1.Usage{TokensIncomplete: true, CostIncomplete: true})
	}
	end = tx.byDeadline(end)
	if SyncOf(job) == nil {
		tx.keepIfUnsent(turn, end)
	}
	tx.setWait(nil)
	t.Questions, t.Position = nil, nil
	if isFirst(t, job) {
		t.WaitingForEnvironment = false
	}
	tx.dropJobs(func(other *pb.Job) bool { return other == job })
	if end.State == Cancelled && job.GetTurn().GetAutomatic() && SyncOf(job) == nil {
		// The failure was Recoup's to get past, and a stop drops the prompts that wait.
		t.ActiveError = nil
		tx.forgetUnsent()
	}
	if end.State == Failed {
		if t.GetSession() != nil && SyncOf(job) == nil {
			t.Session.State = pb.SessionState_SESSION_STATE_FAILED
		}
		next := tx.decide(job, explainBudget(t, end.Fault), now)
		tx.fail(next.Fault, ids.New(), end.ReviewIsOver, now)
		if next.GoesOn {
			tx.tryAgain(job, next)
			return
		}
		t.HeldTurns = append(t.HeldTurns, t.GetPendingTurns()...)
		tx.dropJobs(IsTurn)
	}
	if end.State == Completed {
		tx.turnEndedGreen(job)
	}
	switch {
	case SyncOf(job) != nil:
		end.State = tx.endSync(SyncOf(job), end.State)
	case end.State == Cancelled && wasNeedless(t, job):
		end.State = Completed
	case end.State == Completed && t.GetSpec().GetLand() && AtRest(t) && !job.GetStopping():
		tx.landAsAsked()
		return
	}
	tx.Enter(end.State)
	tx.takeNextSpec()
	if !AtRest(t) {
		tx.beginTurn()
	}
}
