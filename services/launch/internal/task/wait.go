package task

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/model/agents"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/keepgoing"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
)

// How a task that keeps going gets from a failed turn to its next try. That try is a
// retry like a person's. While it waits it holds nothing on the host, and other jobs pass it.

// Agent returns the agent whose turn it is.
func Agent(t *pb.Task) *commonv1.Agent {
	return cmp.Or(keepgoing.Fallback(t.GetSpec().GetKeepGoing(), t.GetTries()), t.GetSpec().GetAgent())
}

// IsWaiting reports whether a task's next try has yet to begin.
func IsWaiting(t *pb.Task) bool { return t.GetState() == Waiting }

// isFree reports whether no turn has the workspace.
func isFree(t *pb.Task) bool { return AtRest(t) || IsWaiting(t) && !t.GetStopping() }

func isWaitingTurn(t *pb.Task, job *pb.Job) bool {
	return IsWaiting(t) && job.GetId() == t.GetCurrentTurn()
}

// HeedsKnownLimit reports whether a turn is to wait for a limit that another task has met.
// A person who asks for a retry may know better.
func HeedsKnownLimit(t *pb.Task, job *pb.Job) bool {
	isPersonsRetry := job.GetOrigin() == pb.JobOrigin_JOB_ORIGIN_RETRY && !job.GetTurn().GetAutomatic()
	return t.GetSpec().GetKeepGoing() != nil && !isPersonsRetry && !job.GetTurn().GetHurried()
}

// decide settles what follows a turn that has failed.
func (tx Tx) decide(job *pb.Job, fault *commonv1.Fault, now time.Time) keepgoing.Decision {
	t := tx.Task
	// At the gate an agent's failure is a fixer's, whose run has done its own trying.
	mayPass := t.GetStage() != pb.Stage_STAGE_GATE && t.GetStage() != pb.Stage_STAGE_SYNC
	if fault.GetCategory() == apierr.HostUnreachable {
		mayPass = HasReachedHost(t) // The address of one that has never answered is likely wrong.
	}
	_, overBudget := BudgetLeft(t)
	if !mayPass || overBudget != nil || job.GetStopping() || t.GetSpec().GetKeepGoing() == nil {
		return keepgoing.Decision{Fault: fault}
	}
	if isHostsFault(fault) {
		fault = proto.CloneOf(fault)
		fault.MadeProgress = job.GetTurn().GetToolSucceeded() // The host could not look at the files.
	}
	t.Tries = cmp.Or(t.GetTries(), new(commonv1.Tries))
	before := Agent(t)
	d := keepgoing.Decide(keepgoing.Situation{
		Policy: t.GetSpec().GetKeepGoing(),
		First:  agents.Title(t.GetSpec().GetAgent()),
		Tries:  t.GetTries(),
		Fault:  fault,
		Now:    now,
		Seed:   t.GetId(),
	})
	if Agent(t) != before {
		tx.endStint(before, fault.GetCategory())
	}
	if d.GoesOn {
		d.Fault = fault
	}
	return d
}

func isHostsFault(fault *commonv1.Fault) bool {
	return fault.GetCategory() == apierr.TurnInterrupted || fault.GetCategory() == apierr.HostUnreachable
}

// tryAgain puts a retry before the turns that wait behind the one that has failed.
func (tx Tx) tryAgain(failed *pb.Job, d keepgoing.Decision) {
	action := tx.action(Retry, "")
	action.Automatic, action.Note, action.Wait = true, d.Note, d.Wait
	job := newTurn(tx.Append(&pb.TaskEvent{Kind: &pb.TaskEvent_Action{Action: action}}), pb.JobOrigin_JOB_ORIGIN_RETRY)
	job.Attempt, job.NotBefore = failed.GetAttempt()+1, d.Wait.GetWakeAt()
	job.GetTurn().Automatic, job.GetTurn().Heal = true, d.Heal
	job.GetTurn().Numbered = failed.GetTurn().GetNumbered()
	job.GetTurn().CommitMessage = failed.GetTurn().GetCommitMessage()
	if sync := SyncOf(failed); sync != nil {
		job.EnvironmentId, job.GetTurn().Sync = failed.GetEnvironmentId(), &pb.SyncProgress{Asked: sync.GetAsked()}
	}
	tx.insertBeforeTurns(job)
	if d.Wait == nil {
		tx.beginTurn()
		return
	}
	tx.takeNextTurn()
	tx.setWait(d.Wait)
	tx.Enter(Waiting)
}

func (tx Tx) insertBeforeTurns(job *pb.Job) {
	jobs := tx.Task.GetJobs()
	i := slices.IndexFunc(jobs, IsTurn)
	if i < 0 {
		i = len(jobs)
	}
	tx.setJobs(slices.Insert(jobs, i, job))
}

func (tx Tx) setWait(wait *commonv1.Wait) { tx.Task.Wait, tx.Task.WakeAt = wait, wait.GetWakeAt() }

// RunWaits records whether the task's run waits for its fixer or reviewer. wait may be nil.
func (tx JobTx) RunWaits(wait *commonv1.Wait) { tx.setWait(wait) }

// Wake ends the wait, unless another job has just gone before it.
func (tx JobTx) Wake() {
	if isWaitingTurn(tx.Task, tx.Job) && isFirst(tx.Task, tx.Job) {
		tx.setWait(nil)
		tx.Enter(workingState(tx.Task, tx.Job))
	}
}

// TryNow cuts the wait short, if there is one.
func (tx Tx) TryNow() {
	if job := FindJob(tx.Task, tx.Task.GetCurrentTurn()); job != nil && IsWaiting(tx.Task) && tx.Task.GetWait() != nil {
		job.NotBefore, job.GetTurn().Hurried = nil, true
		tx.Note("Trying now, as you asked.")
	}
}

// recordHeal is for a try that has got past the failure before it.
func (tx JobTx) recordHeal() {
	if turn := tx.Job.GetTurn(); turn.GetHeal() != nil {
		tx.Observe([]*commonv1.Activity{{Kind: &commonv1.Activity_Heal{Heal: turn.GetHeal()}}})
		turn.Heal = nil
	}
}
