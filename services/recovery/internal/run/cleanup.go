package run

import (
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/control/plan"
	"github.com/recoup/recoup/internal/model/apierr"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// notYetTakenBack begins the end of a run's reason, for as long as its rollback is put off.
const notYetTakenBack = "; the fix could not be taken back yet, and Recoup goes on trying: "

// RollBack records that the patch was taken back. left is empty if all of it
// was, and else says what remains, which outweighs any other ending.
func (tx *Tx) RollBack(left string) {
	tx.progress().RolledBack = true
	switch {
	case !IsOpen(tx.Run) && left != "":
		tx.Run.Ending.Reason = safe(left)
		tx.record(pb.Transition_TRANSITION_TIDIED, "the host answers again, but %s", left)
	case !IsOpen(tx.Run):
		tx.Run.Ending.Reason, _, _ = strings.Cut(tx.Run.GetEnding().GetReason(), notYetTakenBack)
		tx.record(pb.Transition_TRANSITION_TIDIED, "the host answers again, and the fix is no longer in the workspace")
	case left != "":
		tx.Run.Ending = nil
		tx.Decide(pb.Outcome_OUTCOME_ESCALATED, "%s", left)
		if tx.Run.GetState() == Rerunning {
			tx.record(pb.Transition_TRANSITION_ROLLED_BACK, "the fix could not be taken back whole")
		}
	case tx.Run.GetState() == Rerunning: // In any other state the patch never went in.
		tx.record(pb.Transition_TRANSITION_ROLLED_BACK, "took the fix back")
		if tx.Run.GetEnding() == nil {
			tx.Setback("the gate was still red with the fix")
		}
	}
}

// Thaw records that the run holds nothing on its host any more.
func (tx *Tx) Thaw() {
	tx.progress().Thawed = true
	tx.Run.LockedFiles = nil
	switch {
	case tx.Run.GetFreezeEventUtc() == nil:
	case IsOpen(tx.Run):
		tx.record(pb.Transition_TRANSITION_THAWED, "unlocked the workspace")
	default:
		tx.record(pb.Transition_TRANSITION_TIDIED, "unlocked the workspace")
	}
}

// putOff records that the last rollback or the thaw has failed. The run ends without them,
// so that nobody waits for a host that may never return, and they are tried again later.
func (tx *Tx) putOff(cause error, now time.Time) {
	p := tx.progress()
	switch {
	case p.GetPutOffAt() == nil:
		p.PutOffAt = timestamppb.New(now)
		if owesRollback(tx.Run) {
			tx.Run.Ending.Reason += notYetTakenBack + safe(apierr.From(cause).Message)
		}
	case now.Sub(p.GetPutOffAt().AsTime()) > plan.TidyFor:
		tx.giveUpCleaning(cause)
		return
	}
	p.FailedTries++
	p.WakeAt = timestamppb.New(now.Add(plan.TidyPause(p.GetFailedTries())))
}

func (tx *Tx) giveUpCleaning(cause error) {
	left := "the lock ends by itself"
	if owesRollback(tx.Run) {
		left = "the fix may still be in the workspace"
		tx.Run.Ending.Reason = "the host never answered again, so " + left
	}
	tx.progress().RolledBack, tx.progress().Thawed = true, true
	tx.Run.LockedFiles = nil
	tx.record(pb.Transition_TRANSITION_TIDIED, "gave up cleaning up on the host (%s); %s", apierr.From(cause).Message, left)
}

// End gives the run its final state.
func (tx *Tx) End() {
	tx.record(pb.Transition_TRANSITION_ENDED, "%s: %s", enum.Name(finalState(tx.Run)), tx.Run.GetEnding().GetReason())
}
