package run

import (
	"time"

	"github.com/recoup/recoup/internal/control/plan"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// Step is one step of the saga. Its value is part of the name of its operations on the
// host, and so must not change.
type Step string

// The steps, in their usual order.
const (
	StepClassify     Step = "failure_classified"
	StepFreeze       Step = "freeze"
	StepSnapshot     Step = "snapshot"
	StepRecheck      Step = "recheck"
	StepStartAttempt Step = "start_attempt"
	StepPropose      Step = "fix_proposal"
	StepReview       Step = "review"
	StepRehearse     Step = "rehearse"
	StepSecondReview Step = "second_review"
	StepSubmit       Step = "confirm"
	StepExpire       Step = "expire"
	StepWake         Step = "wake"
	StepApply        Step = "apply"
	StepRerun        Step = "rerun_gate"
	// StepRollback comes between attempts, and StepLastRollback once the ending is decided.
	// Only the last can be put off while the host does not answer.
	StepRollback     Step = "rollback"
	StepLastRollback Step = "last_rollback"
	StepThaw         Step = "thaw"
	StepResume       Step = "resume"
)

// Plan is what a run calls for.
type Plan = plan.Plan[Step]

// Next returns what a run calls for now. It alone knows the order of the saga's steps.
func Next(r *pb.Run, now time.Time) Plan {
	switch until := waitsUntil(r); {
	case !HasWork(r):
		return Plan{Kind: plan.Done}
	case !IsOpen(r):
		return plan.StepAt(nextCleanUp(r), r.GetProgress().GetWakeAt().AsTime(), now)
	case r.GetEnding() != nil && owesCleanUp(r) && !isPutOff(r):
		return plan.Step(nextCleanUp(r))
	case r.GetEnding() != nil:
		return plan.Step(StepResume)
	case until != nil:
		return plan.StepAt(StepExpire, until.AsTime(), now)
	case r.GetWait() != nil:
		return plan.StepAt(StepWake, r.GetWait().GetWakeAt().AsTime(), now)
	case r.GetState() == Created:
		return plan.Step(nextBeforeAttempts(r))
	}
	return plan.Step(nextOfAttempt(r))
}

func nextBeforeAttempts(r *pb.Run) Step {
	switch {
	case !r.GetProgress().GetClassified():
		return StepClassify
	case r.GetFreezeEventUtc() == nil:
		return StepFreeze
	case len(r.GetPreSnapshotIds()) == 0:
		return StepSnapshot
	case NeedsRecheck(r) && r.GetRecheck() == nil:
		return StepRecheck
	}
	return StepStartAttempt
}

func nextOfAttempt(r *pb.Run) Step {
	attempt, reviews := Current(r), r.GetProgress().GetReviews()
	switch state := r.GetState(); {
	case attempt.GetSetback() != "":
		return StepStartAttempt
	case state == Proposing:
		return StepPropose
	case state == Applying:
		return StepApply
	case state == Rerunning && attempt.GetRerun() == nil:
		return StepRerun
	case state == Rerunning:
		return StepRollback
	case reviews == 0:
		return StepReview
	case NeedsRehearsal(r) && attempt.GetRehearsal() == nil:
		return StepRehearse
	case r.GetPolicy().GetReviewer() != nil && reviews == 1:
		return StepSecondReview
	}
	return StepSubmit
}

func nextCleanUp(r *pb.Run) Step {
	if owesRollback(r) {
		return StepLastRollback
	}
	return StepThaw
}

// HasWork reports whether a run is open, or has ended before it could clean up on its host.
func HasWork(r *pb.Run) bool { return IsOpen(r) || isPutOff(r) && owesCleanUp(r) }

func isPutOff(r *pb.Run) bool { return r.GetProgress().GetPutOffAt() != nil }

// owesCleanUp reports whether the run may have left something on its host. One that
// escalates at once has no policy, and never calls the host.
func owesCleanUp(r *pb.Run) bool { return r.GetPolicy() != nil && !r.GetProgress().GetThawed() }

// owesRollback reports whether a patch that is not to stay may be in the workspace, whole or in part.
func owesRollback(r *pb.Run) bool {
	return Current(r).GetConfirmed() && Current(r).GetSetback() == "" && !Fixed(r) && !r.GetProgress().GetRolledBack()
}
