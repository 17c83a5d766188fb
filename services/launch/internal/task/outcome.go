package task

import (
	"cmp"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
	"github.com/recoup/recoup/internal/model/sources"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// checkWhole returns what keeps a turn that left its repositories in these states from
// being green, whatever its gate would say.
func checkWhole(states []*materializerv1.SourceState) error {
	for _, state := range states {
		if fault := proto.CloneOf(cmp.Or(state.GetProblem(), state.GetUnfinished())); fault != nil {
			fault.SourceId = state.GetSourceId()
			return apierr.FromFault(fault)
		}
	}
	return nil
}

// followBranches records what a turn has made of each branch, and says so where that is news.
func (tx Tx) followBranches(states []*materializerv1.SourceState) {
	for _, state := range states {
		row := Row(tx.Task, state.GetSourceId())
		if row == nil {
			continue
		}
		was, now := row.GetCheckout().GetBranch(), state.GetCheckout().GetBranch()
		row.Checkout = state.GetCheckout()
		if was != now {
			tx.Note(fmt.Sprintf("The task's branch %s is now called %s.", was, now))
		}
		if current := state.GetCurrentBranch(); current != now && !sources.IsLink(row) {
			tx.Note(fmt.Sprintf("Warning: the agent has left %s on %s, and not on the task's branch %s.", sources.Name(row), cmp.Or(current, "a detached HEAD"), now))
		}
	}
}

// PublishWarning returns what whoever commits or pushes the task's work should know of it, or "".
func PublishWarning(t *pb.Task) string {
	gate := t.GetGateResult()
	switch {
	case len(t.GetRewinds()) > 0 && gate == nil && t.GetSpec().GetGate() != nil:
		return "Warning: the task has been rewound, and its gate has not run on this work."
	case t.GetRedBaseAccepted():
		return "Warning: the task's gate is red, just as it is on the base."
	case t.GetStage() == pb.Stage_STAGE_SYNC && t.GetUnfinished() == nil && (t.GetSpec().GetGate() == nil || commands.Passed(gate)):
		return "" // Only its sync has failed.
	case t.GetState() == Completed || t.GetActiveError().GetCategory() == apierr.PublishFailed:
		return ""
	case gate != nil && !commands.Passed(gate):
		return "Warning: the task's gate is red: it " + commands.Ending(gate) + ", and no fix made it pass."
	case gate == nil && t.GetSpec().GetGate() != nil:
		return "Warning: the task is " + enum.Name(t.GetState()) + ", and its gate has not run on this work."
	}
	return "Warning: the task is " + enum.Name(t.GetState()) + ", so this work may be unfinished."
}
