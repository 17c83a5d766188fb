package run

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/fixpolicy"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// NeedsPerson reports whether the current proposal cannot be applied on the
// policy's word alone.
func NeedsPerson(r *pb.Run) bool {
	return !r.GetPolicy().GetAutoConfirm() || !fixpolicy.Trusts(r.GetPolicy(), Current(r).GetReview())
}

// NeedsRehearsal reports whether anyone will spend time on the proposal, who
// should first know that it works. Otherwise the re-run tells as much.
func NeedsRehearsal(r *pb.Run) bool {
	return hasGate(r) && !r.GetPolicy().GetSkipRehearsal() && !NeedsNobody(r)
}

// NeedsNobody reports whether the guard's word is enough to apply the proposal.
func NeedsNobody(r *pb.Run) bool {
	return !NeedsPerson(r) && !r.GetPolicy().GetProposeOnly() && r.GetPolicy().GetReviewer() == nil
}

// NeedsRecheck reports whether the gate gets a second try before any fix. One
// that was killed always does.
func NeedsRecheck(r *pb.Run) bool {
	if IsConflict(r) || IsForChecks(r) {
		return false // A gate may well pass on conflict markers, or where CI does not.
	}
	return r.GetBranch() == pb.Branch_BRANCH_REFRESH_CONTEXT_RETRY_ONCE || !r.GetPolicy().GetSkipRecheck()
}

// Confirm approves the proposal that a person has seen. On another branch, or over an edit, it is
// refused, and the run goes on waiting.
func (tx *Tx) Confirm(proposalID string, drift Drift) {
	if slices.ContainsFunc(tx.Run.GetAttempts(), func(a *pb.Attempt) bool { return a.GetConfirmed() && a.GetProposal().GetId() == proposalID }) {
		return
	}
	if !tx.waitsOn(proposalID) {
		return
	}
	if drift.Switched {
		tx.refuse(apierr.Conflict, "applied nothing, and still waits%s; switch back and confirm again, or cancel the run", drift.aside())
		return
	}
	if len(drift.Conflicts) > 0 {
		tx.refuse(apierr.Conflict, "applied nothing, and still waits, because %s changed after the fix was made; take that edit back and confirm again, or cancel the run", listOf(drift.Conflicts))
		return
	}
	Current(tx.Run).Confirmed, tx.Run.ConfirmBy = true, nil
	tx.record(pb.Transition_TRANSITION_CONFIRMED, "confirmed by a person%s", drift.aside())
}

// Reject turns down the proposal that a person has seen.
func (tx *Tx) Reject(proposalID, reason string) {
	if !tx.waitsOn(proposalID) {
		return
	}
	tx.Run.ConfirmBy = nil
	why := "a person rejected the fix"
	if reason != "" {
		why += ": " + reason
	}
	tx.record(pb.Transition_TRANSITION_REJECTED, "%s", why)
	tx.Setback(why)
}

func (tx *Tx) waitsOn(proposalID string) bool {
	switch {
	case proposalID == "":
		tx.Err = apierr.Invalid("give the proposal_id of the fix that you have seen")
	case tx.Run.GetState() != Awaiting:
		tx.refuse(apierr.WrongState, "is %s, and no fix waits for a person", enum.Name(tx.Run.GetState()))
	case tx.Run.GetEnding() != nil:
		tx.refuse(apierr.WrongState, "is ending: %s", tx.Run.GetEnding().GetReason())
	case Current(tx.Run).GetProposal().GetId() != proposalID:
		tx.refuse(apierr.Stale, "waits on the proposal %s, not on %q; look at it first", Current(tx.Run).GetProposal().GetId(), proposalID)
	}
	return tx.Err == nil
}

// Cancel asks the run to end. The step under way is interrupted, and the rollback and
// the thaw follow as usual, which DBOS's own cancellation would not let them do.
func (tx *Tx) Cancel(why string) {
	if IsApplying(tx.Run) {
		tx.refuse(apierr.WrongState, "is applying its patch, which is never cut short; try again in a moment")
		return
	}
	tx.CancelWithoutHost(why)
}

// FreezeBroken ends a run whose fix could now never be applied. An apply that is under way has the last word.
func (tx *Tx) FreezeBroken() {
	if IsOpen(tx.Run) && tx.Run.GetState() != Applying && tx.Run.GetState() != Rerunning {
		tx.Cancel("its lock on the workspace was broken")
	}
}

// IsApplying reports whether a run's patch is going in, or waits for its host to do so.
func IsApplying(r *pb.Run) bool { return r.GetState() == Applying && r.GetEnding() == nil }

// CancelWithoutHost is Cancel for a run whose host does not answer. The patch may be
// there whole or not at all, and the rollback that the run then owes settles it.
func (tx *Tx) CancelWithoutHost(why string) {
	switch {
	case tx.Run.GetCancelRequested():
	case !IsOpen(tx.Run):
		tx.refuse(apierr.WrongState, "has ended as %s", enum.Name(tx.Run.GetState()))
	case tx.Run.GetEnding() != nil: // It is on its way out already.
	default:
		tx.Run.CancelRequested = true
		if !IsApplying(tx.Run) { // Then only the ending is in the ledger, as for a host that is lost.
			tx.record(pb.Transition_TRANSITION_CANCEL_REQUESTED, "%s", why)
		}
		tx.Decide(pb.Outcome_OUTCOME_CANCELLED, "%s", why)
	}
}

// awaitEnvironment has the run wait for the variables that its host has lost, for as
// long as it would wait for a person to confirm.
func (tx *Tx) awaitEnvironment(now time.Time) {
	if tx.Run.GetEnding() == nil {
		tx.Run.WaitingForEnvironment = true
		tx.progress().WakeAt = timestamppb.New(now.Add(tx.Run.GetPolicy().GetConfirmTimeout().AsDuration()))
	}
}

// Expire ends a run that has waited for a person past its time.
func (tx *Tx) Expire(now time.Time) {
	const noEnvironment = "nobody supplied the environment after the host's restart"
	switch until := waitsUntil(tx.Run); {
	case until == nil || now.Before(until.AsTime()):
	case !tx.Run.GetWaitingForEnvironment():
		tx.Cancel("nobody confirmed the fix in " + tx.Run.GetPolicy().GetConfirmTimeout().AsDuration().String())
	case tx.Run.GetState() == Applying: // That is never cancelled.
		tx.Decide(pb.Outcome_OUTCOME_ESCALATED, noEnvironment)
	default:
		tx.Cancel(noEnvironment)
	}
}

// waitsUntil returns when the run stops waiting for a person, or nil if it does not wait.
func waitsUntil(r *pb.Run) *timestamppb.Timestamp {
	if r.GetWaitingForEnvironment() {
		return r.GetProgress().GetWakeAt()
	}
	return r.GetConfirmBy()
}

// CheckUndo refuses a run that has left no patch in the workspace.
func CheckUndo(r *pb.Run) error {
	tx := Tx{Run: r}
	switch {
	case r.GetState() != Recovered:
		tx.refuse(apierr.WrongState, "is %s; only a recovered run has a fix to undo", enum.Name(r.GetState()))
	case IsConflict(r):
		tx.refuse(apierr.WrongState, "resolved a conflict, which is part of its task's sync; `recoup task checkpoints` and `recoup task rewind` undo that")
	case !Fixed(r) || r.GetPolicy().GetProposeOnly():
		tx.refuse(apierr.WrongState, "changed nothing, so there is nothing to undo")
	}
	return tx.Err
}

// Undo records that the fix was taken back after the run had ended.
func (tx *Tx) Undo(drift Drift) {
	if !tx.Run.GetUndone() {
		tx.Run.Undone = true
		tx.record(pb.Transition_TRANSITION_UNDONE, "took the fix back%s", drift.aside())
	}
}
