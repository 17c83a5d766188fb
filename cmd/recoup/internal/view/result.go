package view

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/recoup/recoup/internal/model/attention"
	"github.com/recoup/recoup/internal/model/commands"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// What a task's latest turn has come to: its reply, its gate, and whether it changed anything.

const (
	briefReply = 12
	briefGate  = 3
)

// hasNoChanges reports whether a task is known to have nothing that its base lacks.
func hasNoChanges(t *launchv1.Task) bool {
	comparisons := t.GetPosition().GetComparisons()
	hasChanges := func(c *materializerv1.Comparison) bool { return !c.GetChangesNothing() }
	// A linked folder has no comparison, and may well have been changed.
	isKnown := len(comparisons) == len(t.GetSources()) && len(comparisons) > 0
	return isKnown && t.GetState() == launchv1.TaskState_TASK_STATE_COMPLETED && !slices.ContainsFunc(comparisons, hasChanges)
}

// isMerged reports whether a task has commits, and all of its work has reached its base.
func isMerged(t *launchv1.Task) bool {
	return hasNoChanges(t) && slices.ContainsFunc(t.GetPosition().GetComparisons(), (*materializerv1.Comparison).GetHasCommits)
}

// completion says more than "completed", to follow it.
func completion(t *launchv1.Task) string {
	switch {
	case attention.HasLanded(t) && attention.HasChangedSinceLanding(t):
		return ", and landed once, but has changes that have not"
	case attention.HasLanded(t) && !attention.IsAllLanded(t):
		return ", and landed once, but cannot be checked for more"
	case attention.HadNothingToLand(t):
		return ", and had nothing to land"
	case attention.HasLanded(t):
		return ", and has landed"
	case AwaitsReply(t):
		return ", and ended on a question"
	case isMerged(t):
		return ", and its base has all its work"
	case hasNoChanges(t) && attention.HasEverLanded(t):
		return ", and has no changes now"
	case hasNoChanges(t):
		return ", and changed nothing"
	}
	return ""
}

// lastReply shows the end of what the agent said last, or with Verbose all that is kept of it.
func (v *View) lastReply(t *launchv1.Task) {
	lines := strings.Split(t.GetLastReply(), "\n")
	if t.GetLastReply() == "" || attention.InProgress(t) {
		return
	}
	v.Printf("")
	if more := len(lines) - briefReply; more > 0 && !v.Verbose {
		v.lines("  ", faint, fmt.Sprintf("… %s (`recoup task log` has all)", counted(more, "earlier line")))
		// An odd number of fences above means that what is left begins amid code.
		if above := strings.Join(lines[:more], "\n"); strings.Count(above, "```")%2 == 1 {
			more--
			lines[more] = "```"
		}
		lines = lines[more:]
	}
	v.markdown("  ", strings.Join(lines, "\n"))
	v.Printf("")
}

func gateFacts(t *launchv1.Task) (facts [][]string) {
	gate, result := t.GetSpec().GetGate(), t.GetGateResult()
	if gate == nil {
		return nil
	}
	ending := "has not run on this work"
	switch {
	case t.GetState() == launchv1.TaskState_TASK_STATE_CHECKING:
		ending = "is running"
	case result == nil && (attention.InProgress(t) || t.GetLanded() || t.GetPassedTrees() != nil):
		return [][]string{{"Gate", commands.Redacted(gate, os.Environ())}}
	case result == nil:
	case !commands.Passed(result) && t.GetState() == launchv1.TaskState_TASK_STATE_COMPLETED && !t.GetRedBaseAccepted():
		// What it printed is about the work before the fix.
		return [][]string{{"Gate", commands.Redacted(gate, os.Environ()) + ": " + commands.Ending(result) + ", and passed after a recovery"}}
	default:
		ending = fmt.Sprintf("%s (%v)", commands.Ending(result), result.GetDuration().AsDuration().Round(time.Millisecond))
	}
	facts = [][]string{{"Gate", commands.Redacted(gate, os.Environ()) + ": " + ending}}
	if hasChangedSinceGate(t) {
		facts = append(facts, []string{"", "Files have changed since it began."})
	}
	// A failure shows its own output.
	if output := strings.Trim(string(result.GetOutput()), "\r\n"); output != "" && len(OpenFailure(t).GetDetails()) == 0 {
		lines := strings.Split(output, "\n")
		for _, line := range lines[max(0, len(lines)-briefGate):] {
			facts = append(facts, []string{"", "│ " + shorten(strings.ReplaceAll(lastRedraw(line), "\t", " "), 200)})
		}
	}
	return facts
}

// hasChangedSinceGate reports whether a worktree was last found with other files than the gate has passed.
func hasChangedSinceGate(t *launchv1.Task) bool {
	return slices.ContainsFunc(t.GetPosition().GetComparisons(), func(c *materializerv1.Comparison) bool {
		passed := t.GetPassedTrees()[c.GetSourceId()]
		return passed != "" && c.GetWorkTree() != "" && c.GetWorkTree() != passed
	})
}

// AfterTurn says in brief how a turn has ended, to a person who is about to send the next prompt.
func (v *View) AfterTurn(t *launchv1.Task) {
	switch {
	case OpenFailure(t) != nil && OpenFailure(t).GetStamp() != v.failureShown:
		v.Failure(t)
	case t.GetState() == launchv1.TaskState_TASK_STATE_CANCELLED:
		v.Notef("Stopped. What it had done so far is kept.")
	}
	for _, remark := range Remarks(t) {
		v.lines(warn.Render("! "), plain, remark)
	}
}
