package run

import (
	"slices"
	"time"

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
	return !r.GetPolicy().GetSkipRehearsal() && !NeedsNobody(r)
}

// NeedsNobody reports whether the guard's word is enough to apply the proposal.
func NeedsNobody(r *pb.Run) bool {
	return !NeedsPerson(r) && !r.GetPolicy().GetProposeOnly() && r.GetPolicy().GetReviewer() == nil
}

// NeedsRecheck reports whether the gate gets a second try before any fix. One
// that was killed always does.
func NeedsRecheck(r *pb.Run) bool {
	return r.GetBranch() == pb.Branch_BRANCH_REFRESH_CONTEXT_RETRY_ONCE || !r.GetPolicy().GetSkipRecheck()
}

// Confirm approves the proposal that a person has seen. On another branch it is
// refused, and the run goes on waiting.
func (c *Change) Confirm(proposalID string, drift Drift) {
	if slices.ContainsFunc(c.Run.GetAttempts(), func(a *pb.Attempt) bool { return a.GetConfirmed() && a.GetProposal().GetId() == proposalID }) {
		return
	}
	if !c.waitsOn(proposalID) {
		return
	}
	if drift.Switched {
		c.refuse(apierr.Conflict, "applied nothing, and still waits%s; switch back and confirm again, or cancel the run", drift.aside())
		return
	}
	Current(c.Run).Confirmed, c.Run.ConfirmBy = true, nil
	c.record(pb.Transition_TRANSITION_CONFIRMED, "confirmed by a person%s", drift.aside())
}

// Reject turns down the proposal that a person has seen.
func (c *Change) Reject(proposalID, reason string) {
	if !c.waitsOn(proposalID) {
		return
	}
	c.Run.ConfirmBy = nil
	why := "a person rejected the fix"
	if reason != "" {
		why += ": " + reason
	}
	c.record(pb.Transition_TRANSITION_REJECTED, "%s", why)
	c.Setback(why)
}

func (c *Change) waitsOn(proposalID string) bool {
	switch {
	case proposalID == "":
		c.Err = apierr.Invalid("give the proposal_id of the fix that you have seen")
	case c.Run.GetState() != Awaiting:
		c.refuse(apierr.WrongState, "is %s, and no fix waits for a person", enum.Name(c.Run.GetState()))
	case c.Run.GetEnding() != nil:
		c.refuse(apierr.WrongState, "is ending: %s", c.Run.GetEnding().GetReason())
	case Current(c.Run).GetProposal().GetId() != proposalID:
		c.refuse(apierr.Stale, "waits on the proposal %s, not on %q; look at it first", Current(c.Run).GetProposal().GetId(), proposalID)
	}
	return c.Err == nil
}

// Cancel asks the run to end. The saga's steps watch for it and then compensate
// as usual, which DBOS's own cancellation would not let them do.
func (c *Change) Cancel(why string) {
	switch {
	case c.Run.GetCancelRequested():
	case !IsOpen(c.Run):
		c.refuse(apierr.WrongState, "has ended as %s", enum.Name(c.Run.GetState()))
	case c.Run.GetEnding() != nil: // It is on its way out already.
	case c.Run.GetState() == Applying:
		c.refuse(apierr.WrongState, "is applying its patch, which is never cut short; try again in a moment")
	default:
		c.Run.CancelRequested = true
		c.record(pb.Transition_TRANSITION_CANCEL_REQUESTED, "%s", why)
		c.Decide(pb.Outcome_OUTCOME_CANCELLED, "%s", why)
	}
}

// Expire cancels a run that has waited for a person past its time.
func (c *Change) Expire(now time.Time) {
	if by := c.Run.GetConfirmBy(); by != nil && !now.Before(by.AsTime()) {
		c.Cancel("nobody confirmed the fix in " + c.Run.GetPolicy().GetConfirmTimeout().AsDuration().String())
	}
}

// CheckUndo refuses a run that has left no patch in the workspace.
func CheckUndo(r *pb.Run) error {
	c := Change{Run: r}
	if r.GetState() != Recovered {
		c.refuse(apierr.WrongState, "is %s; only a recovered run has a fix to undo", enum.Name(r.GetState()))
	} else if !Fixed(r) || r.GetPolicy().GetProposeOnly() {
		c.refuse(apierr.WrongState, "changed nothing, so there is nothing to undo")
	}
	return c.Err
}

// Undo records that the fix was taken back after the run had ended.
func (c *Change) Undo(drift Drift) {
	if !c.Run.GetUndone() {
		c.Run.Undone = true
		c.record(pb.Transition_TRANSITION_UNDONE, "took the fix back%s", drift.aside())
	}
}
