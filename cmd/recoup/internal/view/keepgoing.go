package view

import (
	"fmt"
	"time"

	"github.com/recoup/recoup/internal/model/agents"
	"github.com/recoup/recoup/internal/model/keepgoing"
	"github.com/recoup/recoup/internal/model/usage"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

// Waits returns words such as "waits until 18:22 for Claude's limit".
func Waits(w *commonv1.Wait) string { return keepgoing.Describe(w, time.Now()) }

// Retrying says why Recoup tries again by itself, and when.
func Retrying(action *launchv1.ActionTaken) string {
	if action.GetWait() == nil {
		return action.GetNote()
	}
	return action.GetNote() + " The task " + Waits(action.GetWait()) + "."
}

// Stint says what one agent did.
func Stint(s *launchv1.Stint) string {
	first, last := s.GetFirstTurn(), s.GetLastTurn()
	text := fmt.Sprintf("%s, in turn %d", s.GetAgent(), first)
	if last != first {
		text = fmt.Sprintf("%s, in turns %d to %d", s.GetAgent(), first, last)
	}
	if cause := s.GetEndedBy(); cause != commonv1.FailureCategory_FAILURE_CATEGORY_UNSPECIFIED {
		text += "; then it " + keepgoing.What(cause)
	}
	if usage.HasCost(s.GetUsage()) {
		text += " (" + usage.Brief(s.GetUsage()) + ")"
	}
	return text
}

// costFacts are the rows that say which agent did what, and at what cost.
func costFacts(t *launchv1.Task) (facts [][]string) {
	stints := t.GetStints()
	if len(stints) > 1 || len(stints) == 1 && stints[0].GetAgent() != agents.Title(t.GetSpec().GetAgent()) {
		label := "Done by"
		for _, s := range stints {
			facts, label = append(facts, []string{label, Stint(s)}), ""
		}
	}
	if t.GetUsage() != nil {
		facts = append(facts, []string{"Used", usage.Describe(t.GetUsage())})
	}
	if t.GetFixerUsage() != nil {
		facts = append(facts, []string{"", "of that, for fixes: " + usage.Describe(t.GetFixerUsage())})
	}
	if budget := t.GetSpec().GetBudgetUsd(); budget > 0 {
		facts = append(facts, []string{"Budget", usage.Dollars(budget)})
	}
	return facts
}
