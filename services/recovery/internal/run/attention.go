package run

import (
	"github.com/recoup/recoup/internal/model/attention"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// Attention says whether a run needs a person, why, and which actions are open. One
// that has ended needs nobody: if it was a task's, the task has the failure.
func Attention(r *pb.Run) *commonv1.Attention {
	undecided := IsOpen(r) && r.GetEnding() == nil
	fixWaits := undecided && r.GetState() == Awaiting
	open := map[commonv1.Action]bool{
		attention.Watch:             IsOpen(r),
		attention.SupplyEnvironment: r.GetWaitingForEnvironment(),
		attention.ShowRun:           true,
		attention.Confirm:           fixWaits,
		attention.Reject:            fixWaits,
		attention.CancelRun:         undecided && r.GetState() != Applying,
		attention.TryNow:            r.GetWait() != nil,
		attention.Undo:              CheckUndo(r) == nil && !r.GetUndone(),
	}
	likely := []commonv1.Action{attention.Undo, attention.TryNow}
	if fixWaits {
		likely = []commonv1.Action{attention.ShowRun, attention.Confirm, attention.Reject, attention.CancelRun}
	}

	a := attention.New(open, likely)
	switch {
	case r.GetWaitingForEnvironment():
		attention.Need(a, attention.Environment, attention.EnvironmentMessage)
	case fixWaits && IsForChecks(r):
		attention.Need(a, attention.Confirmation, attention.ChecksMessage)
	case fixWaits && IsConflict(r):
		attention.Need(a, attention.Confirmation, attention.ResolutionMessage)
	case fixWaits:
		attention.Need(a, attention.Confirmation, attention.ConfirmationMessage)
	}
	return a
}
