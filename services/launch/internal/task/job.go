package task

import (
	"time"

	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
)

const (
	succeeded = pb.JobOutcome_JOB_OUTCOME_SUCCEEDED
	failed    = pb.JobOutcome_JOB_OUTCOME_FAILED
	cancelled = pb.JobOutcome_JOB_OUTCOME_CANCELLED
)

// JobTx is a task that one of its jobs is changing. Its methods record the results of steps.
type JobTx struct {
	Tx
	Job *pb.Job
}

// Report records activity on the host. A turn's is the task's own, and any other job's is for its caller.
func (tx JobTx) Report(activities []*commonv1.Activity) {
	if IsTurn(tx.Job) {
		tx.observeTurn(activities)
		return
	}
	for _, a := range activities {
		tx.appendJobEvent(&pb.JobEvent{JobId: tx.Job.GetId(), Kind: &pb.JobEvent_Activity{Activity: a}})
		if attach := tx.Job.GetAttach(); attach != nil && a.GetHeal() != nil && tx.Job.GetLastStep() == noStep {
			attach.Heals = append(attach.Heals, a)
		}
	}
}

// Tell reports a line of Recoup's own.
func (tx JobTx) Tell(text string) { tx.Report(note(text)) }

// Resumption tells a caller that a job which a restart has cut off is finished before their own.
func Resumption(job *pb.Job) []*commonv1.Activity {
	return note("First finishing the " + KindName(job) + " that a restart had cut off.")
}

// Fail records what the error of a step means for the job.
func (tx JobTx) Fail(step pb.JobStep, cause error, now time.Time) {
	hostIsAway := apierr.FaultOf(cause).GetCategory() == apierr.HostUnreachable
	switch {
	case step == StepRelease:
		tx.oweHold()
	case isTidy(tx.Job):
		tx.tryLater(cause, now)
	case apierr.Is(cause, apierr.EnvironmentMissing) && waitsForVariables(tx.Job):
		tx.Task.WaitingForEnvironment = true
	case isFollow(tx.Job):
		tx.followFailed(cause, now)
	case step == StepPlanSync && tx.canSyncLater(cause):
		tx.Job.Ending = &pb.JobEnding{Outcome: cancelled}
		tx.followFailed(cause, now)
	case step == StepPublish && tx.followsThoughBehind(cause):
		tx.followInPlaceOfPush(now)
	case hostIsAway && tx.canRemoveWithoutHost():
		tx.RemoveWithoutHost()
	case hostIsAway:
		tx.end(tx.doubtPrompt(step, cause))
		tx.doubtRewind(step)
		tx.doubtSync(step)
		tx.oweHold() // The caller is told now, and not after one more wait for the host.
	case step == StepCheckpoint:
		tx.CheckpointFailed(cause)
	case step == StepBaseGate:
		tx.baseUnchecked(cause)
	case apierr.Is(cause, apierr.Stale) && SyncOf(tx.Job) != nil:
		tx.goRound("Going round again: " + apierr.From(cause).Message + ".")
	case step == StepRefill:
		tx.refillFailed(cause)
	case step == StepMaterialize && tx.Job.GetRewind() != nil:
		// The damage may be the very thing to undo. If the rewind cannot mend it, that says so.
		tx.Job.LastStep = StepMaterialize
	default:
		tx.end(cause)
	}
}

// waitsForVariables reports whether a job is worth keeping until lost variables are supplied again.
// An attach is not, since it ends with its caller, and nor is what Recoup will try again anyway.
func waitsForVariables(job *pb.Job) bool {
	return IsTurn(job) || isFollow(job) || isForPullRequest(job) || job.GetEnvironmentId() != "" && job.GetAttach() == nil
}

// end settles that the job fails, unless its ending is settled.
func (tx JobTx) end(cause error) {
	if tx.Job.GetEnding() == nil {
		safe := apierr.Safe(cause, nil)
		tx.Job.Ending = &pb.JobEnding{Outcome: failed, Reason: safe.Reason, Message: safe.Message, Fault: safe.Fault}
	}
}

// ErrorOf returns what the caller of a job that has ended is told.
func ErrorOf(ending *pb.JobEnding) error {
	switch ending.GetOutcome() {
	case succeeded:
		return nil
	case cancelled:
		return apierr.New(apierr.OperationEnded, "it was stopped before it had finished; `recoup task show` says where the task stands")
	}
	return &apierr.Error{Reason: ending.GetReason(), Message: ending.GetMessage(), Fault: ending.GetFault()}
}

// EndingOf returns how a job that is at its last step ends. One that was stopped too late has succeeded.
func EndingOf(t *pb.Task, job *pb.Job) *pb.JobEnding {
	switch {
	case job.GetEnding() != nil:
		return job.GetEnding()
	case nextWork(t, job) != noStep:
		return &pb.JobEnding{Outcome: cancelled}
	}
	return &pb.JobEnding{Outcome: succeeded}
}

// Done takes the job off the queue. reviewIsOver offers MarkReviewDone with a turn's failure.
func (tx JobTx) Done(reviewIsOver bool, now time.Time) {
	ending := EndingOf(tx.Task, tx.Job)
	if IsTurn(tx.Job) {
		tx.Finish(tx.Job.GetId(), turnEnding(ending, reviewIsOver), now)
		tx.removeIfAsked()
	} else {
		tx.announceEnd(tx.Job, ending)
		if isForPullRequest(tx.Job) {
			tx.pushEnded(ending, now)
		} else if ending.GetOutcome() == failed && !isTidy(tx.Job) {
			tx.Task.FailedJob = &pb.Job{Id: tx.Job.GetId(), Kind: tx.Job.GetKind(), Ending: ending}
		}
		if isFirst(tx.Task, tx.Job) {
			tx.Task.WaitingForEnvironment = false
		}
		tx.dropJobs(func(job *pb.Job) bool { return job == tx.Job })
	}
	if !isTidy(tx.Job) {
		tx.queueTidy(now)
	}
}

// FailureTold records that a job's caller has learnt of its failure.
func (tx Tx) FailureTold(jobID int64) {
	if tx.Task.GetFailedJob().GetId() == jobID {
		tx.Task.FailedJob = nil
	}
}
