package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/control/transport"
	"github.com/recoup/recoup/internal/model/commands"
	"github.com/recoup/recoup/internal/model/sources"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// Task says where a task stands, where its work is and what to type next.
func (v *View) Task(t *launchv1.Task, trackers ...*executorv1.Tracker) {
	id := ids.Short(t.GetId())
	switch state := t.GetState(); {
	case t.GetActiveError() != nil && len(t.GetPendingTurns()) == 0:
		v.Failure(t)
	case state == launchv1.TaskState_TASK_STATE_COMPLETED:
		v.Checkf(true, "Task %s is completed: %s", id, t.GetTitle())
	default:
		v.lines(warn.Render("● "), plain, fmt.Sprintf("Task %s is %s: %s", id, words(enum.Name(state)), t.GetTitle()))
	}
	for _, q := range t.GetQuestions() {
		v.lines("  ", plain, "The agent asks to "+Request(q.GetToolCall()))
	}
	for _, remark := range Remarks(t) {
		v.lines(warn.Render("! "), plain, remark)
	}
	if t.GetWaitingForEnvironment() {
		v.lines("  ", plain, "It waits for your environment, which a restart has lost. Watching it supplies that again.")
	}
	var facts [][]string
	if t.GetSpec().GetHost() != hostclient.Local {
		facts = append(facts, []string{"Host", transport.Describe(t.GetSpec().GetHost())})
	}
	for _, key := range slices.Sorted(maps.Keys(t.GetSpec().GetLabels())) {
		facts = append(facts, []string{"Label", key + "=" + t.GetSpec().GetLabels()[key]})
	}
	if deadline := t.GetSpec().GetDeadline(); deadline != nil && len(t.GetPendingTurns()) > 0 && t.GetDeadlineState() == launchv1.DeadlineState_DEADLINE_STATE_UNSPECIFIED {
		facts = append(facts, []string{"Deadline", deadline.AsTime().Local().Format(time.DateTime)})
	}
	if at := t.GetRemoveAt(); at != nil {
		facts = append(facts, []string{"Expires", at.AsTime().Local().Format(time.DateTime) + ", unless that would lose work"})
	}
	hasDirectory := slices.ContainsFunc(t.GetSources(), func(s *materializerv1.Source) bool { return s.GetDirectory() != "" })
	if (len(t.GetSources()) > 1 || hasDirectory) && t.GetWorkspacePath() != "" {
		facts = append(facts, []string{"Agent", "in " + t.GetWorkspacePath()})
	}
	for _, source := range t.GetSources() {
		var tracker *executorv1.Tracker
		if i := slices.IndexFunc(trackers, func(t *executorv1.Tracker) bool { return t.GetSourceId() == source.GetId() }); i >= 0 {
			tracker = trackers[i]
		}
		facts = append(facts, sourceFacts(source, tracker, isRemote(t))...)
	}
	v.Table("  ", nil, facts)
	v.next(taskCommands(t))
}

// Remarks returns what a task's state alone would hide.
func Remarks(t *launchv1.Task) (remarks []string) {
	if t.GetDidNothing() {
		remarks = append(remarks, "In its last turn the agent gave no reply, called no tool and changed nothing.")
	}
	switch held := len(t.GetHeldTurns()); {
	case held == 1:
		remarks = append(remarks, "1 prompt is held behind the failure. It follows a retry or a new prompt, and a stop drops it.")
	case held > 1:
		remarks = append(remarks, fmt.Sprintf("%d prompts are held behind the failure. They follow a retry or a new prompt, and a stop drops them.", held))
	}
	return remarks
}

// Failure says why a task has failed.
func (v *View) Failure(t *launchv1.Task) {
	failure, has := t.GetActiveError(), "has failed"
	if t.GetState() != launchv1.TaskState_TASK_STATE_FAILED {
		has = "did not launch"
	}
	v.Checkf(false, "Task %s %s (%s): %s", ids.Short(t.GetId()), has, enum.Name(failure.GetCategory()), failure.GetMessage())
	v.Output(failure.GetDetails())
}

func sourceFacts(s *materializerv1.Source, tracker *executorv1.Tracker, remote bool) [][]string {
	c := s.GetCheckout()
	switch {
	case c == nil:
		return [][]string{{"Source", strings.TrimSuffix(sources.Place(s)+"#"+s.GetBase(), "#")}}
	case s.GetFolder() != "":
		return [][]string{{"Folder", c.GetTarget() + ", linked as " + sources.Name(s)}}
	}
	where := ", in "
	if remote {
		where = ", in the host's copy of "
	}
	facts := [][]string{{"Work", sources.RealPath(s)}, {"Branch", cmp.Or(tracker.GetBranch(), c.GetBranch(), "none") + where + s.GetRepository()}}
	if s.GetPullRequest() != "" {
		facts = append(facts, []string{"PR", s.GetPullRequest()})
	}
	if tracker == nil {
		return facts
	}
	if tracker.GetUnfinished() != "" {
		facts = append(facts, []string{"Half done", tracker.GetUnfinished()})
	}
	const most = 10
	label := "Changes"
	for _, change := range tracker.GetChanges()[:min(len(tracker.GetChanges()), most)] {
		facts, label = append(facts, []string{label, enum.Name(change.GetKind()) + " " + Reveal(string(change.GetPath()))}), ""
	}
	if more := tracker.GetChangedFiles() - most; more > 0 {
		facts = append(facts, []string{"", fmt.Sprintf("and %d more", more)})
	} else if label != "" {
		facts = append(facts, []string{label, cmp.Or(tracker.GetProblem(), "none")})
	}
	return facts
}

// ActionPurpose says what an action does, in plain words.
func ActionPurpose(action launchv1.RecoveryAction) string {
	return map[launchv1.RecoveryAction]string{
		launchv1.RecoveryAction_RECOVERY_ACTION_RETRY_DEFAULT:    "start from the default branch",
		launchv1.RecoveryAction_RECOVERY_ACTION_PICK_BASE_BRANCH: "choose another base",
		launchv1.RecoveryAction_RECOVERY_ACTION_RETRY_RUNTIME:    "install and start the agent again",
		launchv1.RecoveryAction_RECOVERY_ACTION_RETRY:            "try again as is",
		launchv1.RecoveryAction_RECOVERY_ACTION_MARK_REVIEW_DONE: "mark the review done, and launch nothing",
	}[action]
}

func taskCommands(t *launchv1.Task) [][]string {
	id, run := ids.Short(t.GetId()), ids.Short(t.GetRunId())
	switch {
	case len(t.GetQuestions()) > 0:
		return [][]string{{"recoup task answer " + id + " allow", "or: always, deny"}, {"recoup task watch " + id, "follow it from there"}}
	case t.GetState() == launchv1.TaskState_TASK_STATE_AWAITING_CONFIRMATION:
		return decisionCommands(run)
	case len(t.GetPendingTurns()) > 0:
		return [][]string{{"recoup task watch " + id, "follow it"}, {"recoup task stop " + id, "cancel it"}}
	}
	var rows [][]string
	failure := t.GetActiveError()
	for _, action := range failure.GetRecoveryActions() {
		rows = append(rows, []string{"recoup task recover " + id + " " + enum.Name(action) + " --stamp " + failure.GetStamp(), ActionPurpose(action)})
	}
	if len(t.GetHeldTurns()) > 0 {
		rows = append(rows, []string{"recoup task stop " + id, "drop the held prompts"})
	}
	if failure.GetStage() == launchv1.Stage_STAGE_LAUNCH || t.GetWorkspacePath() == "" {
		return append(rows, []string{"recoup task rm " + id, "remove the task"})
	}
	rows = append(rows, []string{"recoup task diff " + id, "see the changes"}, []string{"recoup task prompt " + id + ` "..."`, "send another prompt"})
	if failure != nil && run != "" {
		return append(rows, []string{"recoup recovery show " + run, "see what was tried"})
	}
	if isRemote(t) {
		rows = append(rows, []string{"recoup task pull " + id, "bring the work into a branch here"})
	}
	if failure == nil && !t.GetSpec().GetPublish() && slices.ContainsFunc(t.GetSources(), func(s *materializerv1.Source) bool { return !sources.IsLink(s) }) {
		rows = append(rows, []string{"recoup task commit " + id, "commit the work"})
	}
	return rows
}

// isRemote reports whether a task's work can be pulled. A pool's is pushed.
func isRemote(t *launchv1.Task) bool {
	return t.GetSpec().GetHost() != hostclient.Local && !strings.HasPrefix(t.GetSpec().GetHost(), hostclient.PoolPrefix)
}

// Pulled says where a task's work has been put.
func (v *View) Pulled(branches []*launchv1.PulledBranch) {
	var rows [][]string
	for _, b := range branches {
		if b.GetBranch() != "" {
			v.Checkf(true, "The work is on the branch %s, in %s.", b.GetBranch(), b.GetRepository())
			rows = append(rows, []string{commands.Join("git", "-C", b.GetRepository(), "merge", b.GetBranch()), "take it"})
		}
	}
	v.next(rows)
}

// Published says what to type after a commit or a push.
func (v *View) Published(t *launchv1.Task, pushed bool) {
	var rows [][]string
	hasRemote := false
	for _, s := range t.GetSources() {
		hasRemote = hasRemote || s.GetCheckout().GetRemote() != ""
		if pushed && s.GetPullRequest() != "" {
			v.Printf("%s", s.GetPullRequest())
		} else if !pushed && !isRemote(t) && !sources.IsLink(s) && !sources.IsURL(s.GetRepository()) {
			rows = append(rows, []string{commands.Join("git", "-C", s.GetRepository(), "merge", s.GetCheckout().GetBranch()), "take the work"})
		}
	}
	if isRemote(t) && !pushed {
		rows = append(rows, []string{"recoup task pull " + ids.Short(t.GetId()), "bring it into a branch here"})
	}
	if hasRemote && !pushed {
		rows = append(rows, []string{"recoup task push " + ids.Short(t.GetId()) + " --open-pr", "push it, and open a pull request"})
	}
	v.next(append(rows, []string{"recoup task rm " + ids.Short(t.GetId()), "remove the worktrees, and keep the commits"}))
}
