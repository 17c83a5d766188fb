package task

import (
	"fmt"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/agents"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/usage"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
)

// What a task has used, who used it, and its budget.

const maxStints = 20

// stint returns the record of the agent whose turn it is, and begins one if it has just taken over.
func (tx Tx) stint() *pb.Stint {
	t, name := tx.Task, agents.Title(Agent(tx.Task))
	if last := lastStint(t); last == nil || last.GetAgent() != name || last.GetEndedBy() != commonv1.FailureCategory_FAILURE_CATEGORY_UNSPECIFIED {
		t.Stints = keepLatest(append(t.Stints, &pb.Stint{Agent: name, FirstTurn: t.GetTurnNumber()}), maxStints)
	}
	lastStint(t).LastTurn = t.GetTurnNumber()
	return lastStint(t)
}

func lastStint(t *pb.Task) *pb.Stint {
	if n := len(t.GetStints()); n > 0 {
		return t.GetStints()[n-1]
	}
	return nil
}

// endStint records why another agent has taken over, if this one had done anything.
func (tx Tx) endStint(agent *commonv1.Agent, cause commonv1.FailureCategory) {
	if last := lastStint(tx.Task); last != nil && last.GetAgent() == agents.Title(agent) {
		last.EndedBy = cause
	}
}

func (tx Tx) addAgentUsage(used *commonv1.Usage) {
	stint := tx.stint()
	stint.Usage = usage.Sum(stint.GetUsage(), used)
	tx.Task.Usage = usage.Sum(tx.Task.GetUsage(), used)
}

func (tx Tx) addFixerUsage(used *commonv1.Usage) {
	tx.Task.FixerUsage = usage.Sum(tx.Task.GetFixerUsage(), used)
	tx.Task.Usage = usage.Sum(tx.Task.GetUsage(), used)
}

// BudgetLeft returns what the task may still spend, or 0 if it has no budget. With nothing left, it returns a fault.
func BudgetLeft(t *pb.Task) (float64, error) {
	return usage.Left(t.GetSpec().GetBudgetUsd(), t.GetUsage())
}

// explainBudget gives the task's figures to a fault from a host or a run, which knew only what was left.
func explainBudget(t *pb.Task, fault *commonv1.Fault) *commonv1.Fault {
	if fault.GetCategory() != apierr.BudgetExceeded {
		return fault
	}
	return apierr.FaultOf(apierr.Fault(apierr.BudgetExceeded, nil,
		"the task has cost %s, and its budget is %s, so it was stopped; its work is kept, and `recoup task recover %s retry --budget USD` goes on with a higher one",
		usage.Dollars(t.GetUsage().GetCostUsd()), usage.Dollars(t.GetSpec().GetBudgetUsd()), ids.Short(t.GetId())))
}

// checkBudget refuses a retry that the budget would stop at once. raised is 0 to keep the budget.
func checkBudget(t *pb.Task, raised float64) error {
	if err := usage.CheckBudget(raised); err != nil {
		return err
	}
	spent := t.GetUsage().GetCostUsd()
	wasStopped := t.GetActiveError().GetCategory() == apierr.BudgetExceeded
	if raised > 0 && raised <= spent || raised == 0 && wasStopped {
		return apierr.Invalid("the task has cost %s already; give --budget with more than that", usage.Dollars(spent))
	}
	return nil
}

// SetBudget replaces the budget, unless usd is 0.
func (tx Tx) SetBudget(usd float64) {
	if usd > 0 {
		tx.Task.Spec.BudgetUsd = usd
		tx.Note("The budget is now " + usage.Dollars(usd) + ".")
	}
}

// BudgetWarning says why a task's budget may not hold, or returns "".
func BudgetWarning(t *pb.Task) string {
	spec := t.GetSpec()
	if spec.GetBudgetUsd() == 0 {
		return ""
	}
	for _, agent := range append([]*commonv1.Agent{spec.GetAgent()}, spec.GetKeepGoing().GetFallbacks()...) {
		if agents.Has(agent, agents.ReportsNoCost) {
			return fmt.Sprintf("The budget cannot hold for %s, which reports no cost.", agents.Title(agent))
		}
	}
	switch used := t.GetUsage(); {
	case used.GetCostIncomplete() && usage.HasCost(used):
		return "The budget cannot hold for all of the work, since some of its cost was not reported."
	case used.GetCostIncomplete():
		return "The budget cannot hold, since the agent has reported no cost."
	case !usage.HasCost(used) && !agents.Has(spec.GetAgent(), agents.ReportsCost):
		return "The budget cannot hold unless the agent reports its cost, which is not known of this one."
	}
	return ""
}
