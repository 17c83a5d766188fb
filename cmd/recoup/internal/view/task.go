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
	"github.com/recoup/recoup/internal/model/attention"
	"github.com/recoup/recoup/internal/model/ports"
	"github.com/recoup/recoup/internal/model/sources"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// Task says where a task stands, where its work is and what to type next.
func (v *View) Task(t *launchv1.Task, trackers ...*executorv1.Tracker) {
	v.standing(t)
	v.Table("  ", nil, taskFacts(t, trackers))
	v.next(taskSteps(t))
}

// Outcome is Task, with what the agent said last.
func (v *View) Outcome(t *launchv1.Task, trackers ...*executorv1.Tracker) {
	v.standing(t)
	v.lastReply(t)
	v.Table("  ", nil, taskFacts(t, trackers))
	v.next(taskSteps(t))
}

// Recap says where a conversation was left.
func (v *View) Recap(t *launchv1.Task) {
	v.standing(t)
	v.lastReply(t)
}

func (v *View) standing(t *launchv1.Task) {
	id := ids.Short(t.GetId())
	v.Workspace = t.GetWorkspacePath()
	switch state := t.GetState(); {
	case OpenFailure(t) != nil, state == launchv1.TaskState_TASK_STATE_FAILED && t.GetActiveError() != nil:
		v.Failure(t)
	case t.GetWait() != nil:
		v.lines(warn.Render("● "), plain, fmt.Sprintf("Task %s %s: %s", id, Waits(t.GetWait()), t.GetTitle()))
	case Awaits(t) != "":
		v.lines(warn.Render("● "), plain, fmt.Sprintf("Task %s %s: %s", id, Awaits(t), t.GetTitle()))
	case state == launchv1.TaskState_TASK_STATE_COMPLETED && FollowInBrief(t) != "":
		v.followHeadline(t)
	case AwaitsReply(t):
		v.lines(warn.Render("● "), plain, fmt.Sprintf("Task %s is completed%s: %s", id, completion(t), t.GetTitle()))
	case state == launchv1.TaskState_TASK_STATE_COMPLETED:
		v.Checkf(true, "Task %s is completed%s: %s", id, completion(t), t.GetTitle())
	default:
		v.lines(warn.Render("● "), plain, fmt.Sprintf("Task %s is %s: %s", id, words(enum.Name(state)), t.GetTitle()))
	}
	for _, q := range t.GetQuestions() {
		v.Question(q)
	}
	for _, remark := range Remarks(t) {
		v.lines(warn.Render("! "), plain, remark)
	}
	switch t.GetAttention().GetReason() {
	case attention.Environment:
		v.lines("  ", plain, "It waits for your environment, which a restart has lost. Watching it supplies that again.")
	case attention.Failure, attention.Confirmation, attention.Question, attention.PullRequest:
		// The lines above have said it.
	default:
		if t.GetAttention().GetNeedsPerson() { // For a reason that only a later server knows.
			v.lines("  ", plain, t.GetAttention().GetMessage())
		}
	}
	v.warnOfOldServer(t)
}

func taskFacts(t *launchv1.Task, trackers []*executorv1.Tracker) (facts [][]string) {
	if t.GetSpec().GetHost() != hostclient.Local {
		facts = append(facts, []string{"Host", transport.Describe(t.GetSpec().GetHost())})
	}
	for _, key := range slices.Sorted(maps.Keys(t.GetSpec().GetLabels())) {
		facts = append(facts, []string{"Label", key + "=" + t.GetSpec().GetLabels()[key]})
	}
	deadlineIsAhead := t.GetDeadlineState() == launchv1.DeadlineState_DEADLINE_STATE_UNSPECIFIED
	if deadline := t.GetSpec().GetDeadline(); deadline != nil && deadlineIsAhead && attention.InProgress(t) {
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
	if first := t.GetFirstPort(); first != 0 && len(trackers) > 0 {
		facts = append(facts, []string{"Ports", fmt.Sprintf("%d to %d", first, first+ports.Count-1)})
	}
	return slices.Concat(facts, gateFacts(t), FollowFacts(t), BaseFacts(t), costFacts(t))
}

// OpenFailure returns the failure that needs a person, or nil. One that is being retried does not.
func OpenFailure(t *launchv1.Task) *launchv1.TaskFailure {
	if t.GetAttention().GetReason() != attention.Failure {
		return nil
	}
	return t.GetActiveError()
}

// Remarks returns what a task's state alone would hide.
func Remarks(t *launchv1.Task) (remarks []string) {
	if t.GetDidNothing() {
		remarks = append(remarks, "In its last turn the agent gave no reply, called no tool and changed nothing.")
	}
	if t.GetNextSpec() != nil {
		remarks = append(remarks, "Its new settings take effect when this turn has ended.")
	}
	if t.GetRedBaseAccepted() {
		remarks = append(remarks, "The gate is red. It fails just as it does on the base, which --red-base accept allows.")
	}
	if warning := t.GetBudgetWarning(); warning != "" {
		remarks = append(remarks, warning)
	}
	if problem := t.GetNotifyProblem(); problem != "" {
		remarks = append(remarks, "You were not notified: "+problem)
	}
	if discard := t.GetDiscard(); discard != nil {
		remarks = append(remarks, Discarded(discard))
	}
	if rewinds := t.GetRewinds(); len(rewinds) > 0 {
		remarks = append(remarks, RewoundTo(rewinds[len(rewinds)-1])+" The agent is told with the next prompt.")
	}
	switch held := len(t.GetHeldTurns()); {
	case held == 1:
		remarks = append(remarks, "1 prompt is held behind the failure. It follows a retry or a new prompt, and a stop drops it.")
	case held > 1:
		remarks = append(remarks, fmt.Sprintf("%d prompts are held behind the failure. They follow a retry or a new prompt, and a stop drops them.", held))
	}
	for _, job := range t.GetJobs() {
		if job.GetTurn() == nil && job.GetTidy() == nil && job.GetFollow() == nil {
			remarks = append(remarks, jobRemark(job))
		}
	}
	if job := t.GetFailedJob(); job != nil {
		remarks = append(remarks, jobName(job)+" has failed: "+job.GetEnding().GetMessage())
	}
	if len(t.GetOwed()) > 0 {
		remarks = append(remarks, "Its host could not be tidied, so its agent or a command may still run there. Recoup ends them when the host answers again.")
	}
	return remarks
}

func jobName(job *launchv1.Job) string {
	switch job.GetKind().(type) {
	case *launchv1.Job_Attach:
		return "An attach"
	case *launchv1.Job_Detach:
		return "A detach"
	case *launchv1.Job_Publish:
		return "A commit or push"
	case *launchv1.Job_Remove:
		return "Its removal"
	case *launchv1.Job_Rewind:
		return "A rewind"
	}
	return "A job"
}

func jobRemark(job *launchv1.Job) string {
	if job.GetHolds() == 0 {
		return jobName(job) + " waits in the task's queue."
	}
	return jobName(job) + " has begun, and not yet ended."
}

// Failure says why a task has failed.
func (v *View) Failure(t *launchv1.Task) {
	failure, has := t.GetActiveError(), "has failed"
	if t.GetState() != launchv1.TaskState_TASK_STATE_FAILED {
		has = "did not launch"
	} else if failure.GetStage() == launchv1.Stage_STAGE_SYNC {
		has += " to " + SyncAsked(t.GetLastSync())
	}
	v.Checkf(false, "Task %s %s (%s): %s", ids.Short(t.GetId()), has, enum.Name(failure.GetCategory()), failure.GetMessage())
	v.Output(failure.GetDetails())
	v.failureShown = failure.GetStamp()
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

// isRemote reports whether a task works in a copy of the caller's repository, on an SSH or Docker host.
func isRemote(t *launchv1.Task) bool {
	return t.GetSpec().GetHost() != hostclient.Local && !strings.HasPrefix(t.GetSpec().GetHost(), hostclient.PoolPrefix)
}
