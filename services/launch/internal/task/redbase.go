package task

import (
	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
)

// looksAtBase reports whether a red gate is first tried on the base. Only a worktree has one.
func looksAtBase(t *pb.Task) bool {
	choice := t.GetSpec().GetRedBase()
	return (choice == pb.RedBase_RED_BASE_ACCEPT || choice == pb.RedBase_RED_BASE_STOP) && HasWorktree(t) && t.GetRunId() == ""
}

// BaseChecked records how the gate ended on the base.
func (tx JobTx) BaseChecked(base *commonv1.CommandResult) {
	t := tx.Task
	tx.Job.LastStep = StepBaseGate
	output := clip.Tail(base.GetOutput(), 4<<10)
	switch {
	case commands.Passed(base):
		tx.Note("On the base the gate passes.")
	case t.GetSpec().GetRedBase() == pb.RedBase_RED_BASE_STOP:
		tx.end(apierr.Fault(apierr.BaseRed, output, "the base is red: there too the gate %s, so no fixer was sent; mend the base, and sync the task", commands.Ending(base)))
	case !commands.FailAlike(base, t.GetGateResult()):
		tx.Note("The base is red too, but not in the same way.")
	case IsLanding(tx.Job):
		tx.end(apierr.Fault(apierr.BaseRed, output, "the gate fails just as it does on the base, and nothing red lands; mend the base, and retry"))
	default:
		t.RedBaseAccepted = true
		tx.Note("The gate fails just as it does on the base, which is accepted.")
	}
}

// baseUnchecked lets the job go on as if the base were green, which --red-base fix assumes too.
func (tx JobTx) baseUnchecked(cause error) {
	tx.Job.LastStep = StepBaseGate
	tx.Note("Warning: whether the base is red cannot be told: " + apierr.Safe(cause, nil).Message)
}
