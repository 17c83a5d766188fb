package view

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/attention"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// oldPosition is the age from which a position is shown with its time.
const oldPosition = time.Minute

// SyncAsked names what was asked for.
func SyncAsked(s *launchv1.Sync) string {
	switch {
	case s.GetLand().GetInto() != "":
		return "land on " + s.GetLand().GetInto()
	case s.GetLand() != nil:
		return "land"
	case s.GetSide() == materializerv1.PullRequestSide_PULL_REQUEST_SIDE_HEAD:
		return "take in what was pushed"
	case s.GetSide() == materializerv1.PullRequestSide_PULL_REQUEST_SIDE_BASE:
		return "sync with the pull request's base"
	}
	return "sync"
}

// Landed says where one source's work is, to follow "it".
func Landed(l *launchv1.Landing) string {
	if l.GetLandedBefore() {
		return fmt.Sprintf("landed earlier, and has nothing that %s lacks, in %s", l.GetBranch(), l.GetRepository())
	}
	if l.GetNothingNew() {
		return fmt.Sprintf("had nothing that %s lacks, in %s", l.GetBranch(), l.GetRepository())
	}
	return fmt.Sprintf("landed on %s at %.8s, in %s", l.GetBranch(), l.GetCommit(), l.GetRepository())
}

// LandingOutcome says how a task's latest landing stands, to follow the task's name.
func LandingOutcome(t *launchv1.Task) (landed bool, message string) {
	isOver := t.GetLastSyncOutcome() != launchv1.JobOutcome_JOB_OUTCOME_UNSPECIFIED
	switch failure := t.GetActiveError(); {
	case t.GetLastSyncOutcome() == launchv1.JobOutcome_JOB_OUTCOME_SUCCEEDED && t.GetLastSync().GetLand() != nil, t.GetLanded() && t.GetTrimmed():
		return true, landedWhere(t)
	case !isOver && t.GetAttention().GetNeedsPerson():
		return false, "waits for you. " + t.GetAttention().GetMessage()
	case !isOver:
		return false, "is still " + words(enum.Name(t.GetState()))
	case failure.GetStage() == launchv1.Stage_STAGE_SYNC:
		return false, fmt.Sprintf("is set aside (%s): %s", enum.Name(failure.GetCategory()), failure.GetMessage())
	}
	return false, "was stopped before it had landed"
}

func landedWhere(t *launchv1.Task) string {
	var parts []string
	for _, l := range t.GetLandings() {
		parts = append(parts, Landed(l))
	}
	switch job := t.GetFailedJob(); {
	case t.GetRemoved():
		parts = append(parts, "it is removed")
	case job.GetRemove() != nil:
		parts = append(parts, "it stays: "+job.GetEnding().GetMessage())
	}
	return strings.Join(parts, "; ")
}

// Landings gives a line for each task, and what to type for those that wait.
func (v *View) Landings(results []*launchv1.LandResult) {
	var steps []step
	for _, r := range results {
		t := r.GetTask()
		line := fmt.Sprintf("Task %s %s", ids.Short(t.GetId()), r.GetMessage())
		switch {
		case r.GetLanded():
			v.Checkf(true, "%s", line)
		case attention.InProgress(t) && t.GetStage() == launchv1.Stage_STAGE_SYNC:
			v.lines(warn.Render("● "), plain, line)
			steps = append(steps, taskSteps(t)...)
		default:
			v.Checkf(false, "%s", line)
			if failure := t.GetActiveError(); failure.GetStage() == launchv1.Stage_STAGE_SYNC {
				v.Output(failure.GetDetails())
			}
		}
	}
	v.next(steps)
}

// Awaits says which tasks one waits for, to follow its name, or returns "".
func Awaits(t *launchv1.Task) string {
	var parts []string
	for _, a := range t.GetAwaited() {
		if !a.GetIsDone() {
			parts = append(parts, fmt.Sprintf("%s (%s)", ids.Short(a.GetTaskId()), words(enum.Name(a.GetState()))))
		}
	}
	if len(parts) == 0 || t.GetState() != launchv1.TaskState_TASK_STATE_WAITING {
		return ""
	}
	return "waits for task " + strings.Join(parts, ", ")
}

// BaseInBrief says in a few words how a task stands to its base and to the others, if that is news.
func BaseInBrief(t *launchv1.Task) string {
	var behind, conflicts int
	for _, c := range t.GetPosition().GetComparisons() {
		behind, conflicts = behind+int(c.GetBehind()), conflicts+len(c.GetConflicts())
	}
	var parts []string
	switch {
	case attention.HasLanded(t) && attention.HasChangedSinceLanding(t):
		return "changed since it landed"
	case attention.HasLanded(t) && !attention.IsAllLanded(t):
		return "cannot be checked since it landed"
	case attention.HadNothingToLand(t):
		return "nothing to land"
	case attention.HasLanded(t):
		return "landed"
	case isMerged(t):
		return "its base has all its work"
	case hasNoChanges(t) && AwaitsReply(t):
		return ""
	case hasNoChanges(t) && attention.HasEverLanded(t):
		return "no changes now"
	case hasNoChanges(t):
		return "changed nothing"
	case behind > 0:
		parts = append(parts, fmt.Sprintf("%d behind", behind))
	}
	if conflicts > 0 {
		parts = append(parts, "conflicts")
	}
	if overlaps := t.GetOverlaps(); len(overlaps) > 0 {
		overlap := "overlaps " + ids.Short(overlaps[0].GetTaskId())
		if len(overlaps) > 1 {
			overlap += fmt.Sprintf(" +%d", len(overlaps)-1)
		}
		parts = append(parts, overlap)
	}
	return strings.Join(parts, ", ")
}

// OldestCheck returns when the oldest of some tasks' positions was checked, or "" if all are recent.
func OldestCheck(tasks ...*launchv1.Task) string {
	oldest := time.Now()
	for _, t := range tasks {
		if at := t.GetPosition().GetCheckedAt(); at != nil && at.AsTime().Before(oldest) {
			oldest = at.AsTime()
		}
	}
	if time.Since(oldest) < oldPosition {
		return ""
	}
	return oldest.Local().Format(dayAndMinute)
}

// BaseFacts are the rows that say where a task has landed, and how it stands to its base and to the others if it has more to land.
func BaseFacts(t *launchv1.Task) (facts [][]string) {
	isLandingCurrent := attention.HasLanded(t) || attention.HadNothingToLand(t)
	for _, l := range t.GetLandings() {
		switch {
		case isLandingCurrent && attention.BroughtWork(l):
			facts = append(facts, []string{"Landed", "it " + Landed(l)})
		case isLandingCurrent:
			facts = append(facts, []string{"Landing", "it " + Landed(l)})
		case attention.BroughtWork(l):
			facts = append(facts, []string{"Earlier", fmt.Sprintf("its work at the time landed on %s, in %s", l.GetBranch(), l.GetRepository())})
		}
	}
	if problem := t.GetPosition().GetProblem(); problem != "" {
		facts = append(facts, []string{"Base", "not compared: " + problem})
	}
	if isLandingCurrent {
		return facts
	}
	for _, c := range t.GetPosition().GetComparisons() {
		text := compared(c)
		if at := OldestCheck(t); at != "" {
			text += " (as of " + at + ")"
		}
		facts = append(facts, []string{"Base", text})
	}
	for _, overlap := range t.GetOverlaps() {
		facts = append(facts, []string{"Overlap", fmt.Sprintf("task %s also changes %s", ids.Short(overlap.GetTaskId()), someOf(overlap.GetFiles()))})
	}
	return facts
}

func compared(c *materializerv1.Comparison) string {
	if c.GetBase().GetBranch() == "" {
		return fmt.Sprintf("commit %.8s, and no branch", c.GetBase().GetCommit())
	}
	text := "up to date with " + c.GetBase().GetBranch()
	switch {
	case c.GetBehind() == 1:
		text = "1 commit behind " + c.GetBase().GetBranch()
	case c.GetBehind() > 1:
		text = fmt.Sprintf("%d commits behind %s", c.GetBehind(), c.GetBase().GetBranch())
	}
	switch {
	case len(c.GetConflicts()) > 0:
		text += ", and would conflict in " + someOf(c.GetConflicts())
	case c.GetBehind() > 0:
		text += ", with no conflict"
	}
	return text
}

func someOf(files [][]byte) string {
	const most = 3
	text := Reveal(string(bytes.Join(files[:min(len(files), most)], []byte(", "))))
	if len(files) > most {
		text += " and more"
	}
	return text
}
