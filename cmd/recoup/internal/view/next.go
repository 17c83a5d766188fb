package view

import (
	"fmt"
	"strings"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/attention"
	"github.com/recoup/recoup/internal/model/commands"
	"github.com/recoup/recoup/internal/model/sources"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// step is a command that a person could type next.
type step struct {
	command, purpose string
}

// next lists steps, each with its purpose as a comment so that a line can be pasted whole.
func (v *View) next(steps []step) {
	if len(steps) == 0 {
		return
	}
	width := 0
	for i, s := range steps {
		if strings.HasPrefix(s.command, "recoup ") && len(v.ServerFlags) > 0 {
			steps[i].command += " " + commands.Join(v.ServerFlags...)
		}
		width = max(width, len(steps[i].command))
	}
	v.Headingf("Next")
	for _, s := range steps {
		command, comment := Clean(s.command), "# "+Clean(s.purpose)
		switch room := v.width() - len(comment) - 5; {
		case !v.IsScreen() || width <= room:
			v.write(fmt.Sprintf("  %-*s  %s\n", width, command, faint.Render(comment)))
		case len(command) <= room:
			v.write(fmt.Sprintf("  %s  %s\n", command, faint.Render(comment)))
		default:
			v.write(fmt.Sprintf("  %s\n  %s\n", faint.Render(comment), command))
		}
	}
}

// warnOfOldServer keeps a lack of next steps from reading as "there is nothing to do".
func (v *View) warnOfOldServer(s attention.Subject) {
	if err := attention.Check(s); err != nil {
		v.lines(warn.Render("! "), plain, "Note: "+err.Error()+".")
	}
}

// taskSteps spells the server's suggestions as commands.
func taskSteps(t *launchv1.Task) (steps []step) {
	for _, action := range t.GetAttention().GetSuggestedActions() {
		steps = append(steps, stepsForTask(t, action)...)
	}
	return steps
}

func stepsForTask(t *launchv1.Task, action commonv1.Action) []step {
	id := ids.Short(t.GetId())
	switch action {
	case attention.Watch:
		if attention.Offers(t, attention.Answer) {
			return []step{{"recoup task watch " + id, "follow it from there"}}
		}
		return []step{{"recoup task watch " + id, "follow it"}}
	case attention.SupplyEnvironment:
		return []step{{"recoup task watch " + id, "go on, with this shell's variables"}}
	case attention.Answer:
		return answerSteps(id, t.GetQuestions())
	case attention.Set:
		if t.GetActiveError().GetCategory() == apierr.ModelUnavailable {
			return []step{{"recoup task set " + id + " --model MODEL", "choose another, and then retry"}}
		}
		return []step{{"recoup task set " + id + " --gate COMMAND", "mend the gate, and then retry"}}
	case attention.Recover:
		return recoverySteps(id, t.GetActiveError())
	case attention.Dismiss:
		return []step{{"recoup task dismiss " + id, "leave it as it is"}}
	case attention.Prompt:
		if AwaitsReply(t) {
			return []step{{"recoup task prompt " + id + ` "..."`, "answer it"}}
		}
		return []step{{"recoup task prompt " + id + ` "..."`, "send another prompt"}}
	case attention.Stop:
		return []step{{"recoup task stop " + id, "cancel it"}}
	case attention.DropHeldPrompts:
		return []step{{"recoup task stop " + id, "drop the held prompts"}}
	case attention.Diff:
		return []step{{"recoup task diff " + id, "see the changes"}}
	case attention.Commit:
		return []step{{"recoup task commit " + id, "commit the work"}}
	case attention.Sync:
		return []step{{"recoup task sync " + id, "bring it up to date with its base"}}
	case attention.Land:
		return []step{{"recoup task land " + id, "merge it into its base branch"}}
	case attention.Push:
		return []step{{"recoup task push " + id + " --open-pr", "push it, and open a pull request"}}
	case attention.Follow:
		return []step{{"recoup task push " + id + " --until-merged", "push it, and follow its pull request"}}
	case attention.WatchPullRequests:
		return []step{{"recoup task watch " + id, "follow its pull request"}}
	case attention.Pull:
		return []step{{"recoup task pull " + id, "bring the work into a branch here"}}
	case attention.Remove:
		return []step{{"recoup task rm " + id, "remove the task"}}
	case attention.TryNow:
		return []step{{"recoup task recover " + id + " retry", "try now"}}
	case attention.Rewind:
		return []step{{strings.TrimSpace("recoup task rewind " + id + " " + t.GetDiscard().GetCheckpointId()), "get back what was thrown away"}}
	case attention.Restore:
		return []step{{"recoup task restore " + id, "bring its work back, on a new branch"}}
	}
	return stepsForRun(t, t.GetRunId(), action)
}

func answerSteps(id string, questions []*commonv1.Question) []step {
	answer := "recoup task answer " + id
	steps := []step{{answer + " yes", "allow it once"}}
	if len(questions) > 0 && questions[0].GetOffer() != nil {
		offer := questions[0].GetOffer()
		steps = append(steps, step{answer + " always --for task", "allow " + Covered(offer, questions[0].GetToolCall()) + " in this task"})
		if offer.GetRepository() != "" {
			steps = append(steps, step{answer + " always --for repo", "or in every task of " + RepositoryName(offer.GetRepository())})
		}
	}
	return append(steps, step{answer + ` no "..."`, "refuse, and say why"})
}

func recoverySteps(id string, failure *launchv1.TaskFailure) (steps []step) {
	for _, action := range failure.GetRecoveryActions() {
		command := fmt.Sprintf("recoup task recover %s %s --stamp %s", id, enum.Name(action), failure.GetStamp())
		purpose := ActionPurpose(action)
		if failure.GetCategory() == apierr.BudgetExceeded {
			command, purpose = command+" --budget USD", "go on with a higher budget"
		}
		steps = append(steps, step{command, purpose})
	}
	return steps
}

func runSteps(r *recoveryv1.Run) (steps []step) {
	for _, action := range r.GetAttention().GetSuggestedActions() {
		steps = append(steps, stepsForRun(r, r.GetAttemptId(), action)...)
	}
	return steps
}

// stepsForRun serves for a run and for its task. It gives none for an action that it does not know.
func stepsForRun(s attention.Subject, runID string, action commonv1.Action) []step {
	id := ids.Short(runID)
	switch action {
	case attention.ShowRun:
		if attention.Offers(s, attention.Confirm) {
			return []step{{"recoup recovery show " + id, "see the fix"}}
		}
		return []step{{"recoup recovery show " + id, "see what was tried"}}
	case attention.Confirm:
		return []step{{"recoup recovery confirm " + id, "apply it"}}
	case attention.Reject:
		return []step{{"recoup recovery reject " + id + ` --reason "..."`, "ask for another"}}
	case attention.CancelRun:
		return []step{{"recoup recovery cancel " + id, "give up"}}
	case attention.TryNow:
		return []step{{"recoup recovery retry " + id, "try now"}}
	case attention.Undo:
		return []step{{"recoup recovery undo " + id, "take the fix back"}}
	}
	return nil
}

var purposes = map[launchv1.RecoveryAction]string{
	launchv1.RecoveryAction_RECOVERY_ACTION_RETRY_DEFAULT:    "start from the default branch",
	launchv1.RecoveryAction_RECOVERY_ACTION_PICK_BASE_BRANCH: "choose another base",
	launchv1.RecoveryAction_RECOVERY_ACTION_RETRY_RUNTIME:    "install and start the agent again",
	launchv1.RecoveryAction_RECOVERY_ACTION_RETRY:            "try again as is",
	launchv1.RecoveryAction_RECOVERY_ACTION_MARK_REVIEW_DONE: "mark the review done, and launch nothing",
}

// ActionPurpose says what a failure's action does, in plain words.
func ActionPurpose(action launchv1.RecoveryAction) string { return purposes[action] }

// Pulled says where a task's work has been put.
func (v *View) Pulled(branches []*launchv1.PulledBranch) {
	var steps []step
	for _, b := range branches {
		if b.GetBranch() != "" {
			v.Checkf(true, "The work is on the branch %s, in %s.", b.GetBranch(), b.GetRepository())
			steps = append(steps, step{mergeCommand(b.GetRepository(), b.GetBranch()), "take it"})
		}
	}
	v.next(steps)
}

// Committed says what to type after a commit.
func (v *View) Committed(t *launchv1.Task) {
	var steps []step
	for _, s := range t.GetSources() {
		if !isRemote(t) && !sources.IsLink(s) && !sources.IsURL(s.GetRepository()) {
			steps = append(steps, step{mergeCommand(s.GetRepository(), s.GetCheckout().GetBranch()), "take the work"})
		}
	}
	if attention.Offers(t, attention.Land) {
		steps = append(steps, step{"recoup task land " + ids.Short(t.GetId()), "or land it, behind the gate"})
	}
	if attention.Offers(t, attention.Pull) {
		steps = append(steps, step{"recoup task pull " + ids.Short(t.GetId()), "bring it into a branch here"})
	}
	if attention.Offers(t, attention.Push) {
		steps = append(steps, stepsForTask(t, attention.Push)...)
	}
	v.warnOfOldServer(t)
	v.next(append(steps, cleanupSteps(t)...))
}

// Pushed prints a task's pull requests, and says what to type after a push.
func (v *View) Pushed(t *launchv1.Task) {
	for _, s := range t.GetSources() {
		if s.GetPullRequest() != "" {
			v.Printf("%s", s.GetPullRequest())
		}
	}
	v.warnOfOldServer(t)
	v.next(cleanupSteps(t))
}

func cleanupSteps(t *launchv1.Task) []step {
	if !attention.Offers(t, attention.Remove) {
		return nil
	}
	return []step{{"recoup task rm " + ids.Short(t.GetId()), "remove the worktrees, and keep the commits"}}
}

func mergeCommand(repository, branch string) string {
	return commands.Join("git", "-C", repository, "merge", branch)
}
