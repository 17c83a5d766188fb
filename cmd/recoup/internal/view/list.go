package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/agents"
	"github.com/recoup/recoup/internal/model/attention"
	"github.com/recoup/recoup/internal/model/sources"
	"github.com/recoup/recoup/internal/model/usage"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

// usualWidth is what a list fits where no terminal says otherwise.
const usualWidth = 80

// section is a part of the list. They come in this order.
type section int

const (
	needsYou section = iota
	atWork
	finished
)

var sectionTitles = map[section]string{needsYou: "Needs you", atWork: "At work", finished: "Finished"}

func sectionOf(t *launchv1.Task) section {
	switch {
	case t.GetAttention().GetNeedsPerson(), t.GetFailedJob() != nil, AwaitsReply(t):
		return needsYou
	case attention.InProgress(t), attention.Offers(t, attention.WatchPullRequests):
		return atWork
	}
	return finished
}

// AwaitsReply reports whether a task's agent has ended on a question, and nothing has come of its work since.
func AwaitsReply(t *launchv1.Task) bool {
	return t.GetReplyAsks() && t.GetState() == launchv1.TaskState_TASK_STATE_COMPLETED && !t.GetLanded() && t.GetFollow() == nil
}

// Tasks lists tasks, and first those that need a person.
func (v *View) Tasks(tasks []*launchv1.Task) {
	v.write(strings.Join(v.taskLines(tasks), "\n") + "\n")
}

// DrawTasks shows the list in place of the last one that it showed.
func (v *View) DrawTasks(tasks []*launchv1.Task, footer string) {
	_, height := v.size()
	lines := v.taskLines(tasks)
	if room := max(height-3, 1); len(lines) > room {
		lines, footer = lines[:room], counted(len(lines)-room, "more line")+" below. "+footer
	}
	v.draw(append(lines, "", faint.Render(footer)))
}

// KeepDrawn leaves what was drawn last on the screen.
func (v *View) KeepDrawn() {
	if v.drawn != "" {
		v.drawn = ""
		v.write("\n")
	}
}

func (v *View) taskLines(tasks []*launchv1.Task) []string {
	tasks = slices.Clone(tasks)
	slices.SortStableFunc(tasks, func(a, b *launchv1.Task) int { return int(sectionOf(a) - sectionOf(b)) })
	rows := [][]string{{"ID", "STATE", "AGE", "LINES", "COST", "TITLE"}}
	for _, t := range tasks {
		rows = append(rows, []string{ids.Short(t.GetId()), enum.Name(t.GetState()), Age(t.GetCreatedAt()), LinesChanged(t), usage.Brief(t.GetUsage()), t.GetTitle()})
	}
	width, aligned := cmp.Or(v.width(), usualWidth)-1, align(rows)
	const margin = "          "
	lines := []string{faint.Render(aligned[0])}
	for i, t := range tasks {
		part := sectionOf(t)
		if i == 0 || part != sectionOf(tasks[i-1]) {
			lines = append(lines, "", bold.Render(sectionTitles[part]))
		}
		lines = append(lines, shorten(aligned[i+1], width), margin+faint.Render(whereabouts(t, width-len(margin))))
		style := plain
		if part == needsYou {
			style = warn
		}
		for _, note := range listNotes(t) {
			lines = append(lines, margin+style.Render(shorten(oneLine(note), width-len(margin))))
		}
	}
	return lines
}

// whereabouts names a task's repository, branch and agent. The branch gives way if they do not fit, and keeps both its ends.
func whereabouts(t *launchv1.Task, width int) string {
	place, branch := "", ""
	if all := t.GetSources(); len(all) > 0 {
		place, branch = shorten(oneLine(RepositoryName(sources.Place(all[0]))), 24), oneLine(all[0].GetCheckout().GetBranch())
		if len(all) > 1 {
			place += fmt.Sprint(" +", len(all)-1)
		}
	}
	agent := shorten(oneLine(agents.Title(t.GetSpec().GetAgent())), 20)
	room := max(width-lipgloss.Width(place+agent)-6, 12)
	if name := []rune(branch); len(name) > room {
		branch = string(name[:room-9]) + "…" + string(name[len(name)-8:])
	}
	return shorten(strings.Join(slices.DeleteFunc([]string{place, branch, agent}, func(part string) bool { return part == "" }), " · "), width)
}

// LinesChanged returns words such as "+3 -1". It is "?" if they are not counted yet, and "-" if there is nothing to count.
func LinesChanged(t *launchv1.Task) string {
	comparisons := t.GetPosition().GetComparisons()
	if len(comparisons) == 0 || attention.IsAllLanded(t) {
		if attention.Offers(t, attention.Land) {
			return "?"
		}
		return "-"
	}
	var added, removed int32
	for _, c := range comparisons {
		added, removed = added+c.GetLinesAdded(), removed+c.GetLinesRemoved()
	}
	return fmt.Sprintf("+%d -%d", added, removed)
}

// listNotes say why a task needs a person or what it waits for, and then where its work stands.
func listNotes(t *launchv1.Task) []string {
	var also []string
	if held := len(t.GetHeldTurns()); held > 0 {
		also = append(also, fmt.Sprintf("%d held", held))
	}
	also = append(also, FollowInBrief(t), BaseInBrief(t))
	also = slices.DeleteFunc(also, func(part string) bool { return part == "" })
	return slices.DeleteFunc([]string{Why(t), strings.Join(also, ", ")}, func(note string) bool { return note == "" })
}

// Why says why a task needs a person or what it waits for, or returns "".
func Why(t *launchv1.Task) string {
	switch reason := t.GetAttention().GetReason(); {
	case reason == attention.Failure:
		return enum.Name(t.GetActiveError().GetCategory()) + ": " + t.GetActiveError().GetMessage()
	case reason == attention.Question && len(t.GetQuestions()) > 0:
		return "asks to " + Request(t.GetQuestions()[0].GetToolCall(), t.GetWorkspacePath())
	case reason == attention.Environment:
		return "needs its variables, which a restart has lost"
	case reason == attention.PullRequest:
		return t.GetFollow().GetMessage()
	case t.GetAttention().GetNeedsPerson():
		return t.GetAttention().GetMessage()
	case t.GetFailedJob() != nil:
		return strings.ToLower(jobName(t.GetFailedJob())) + " failed: " + t.GetFailedJob().GetEnding().GetMessage()
	case AwaitsReply(t):
		return "asks: " + lastSentence(t.GetLastReply())
	case t.GetWait() != nil:
		return Waits(t.GetWait())
	case attention.Offers(t, attention.WatchPullRequests):
		return t.GetFollow().GetMessage()
	case t.GetState() == launchv1.TaskState_TASK_STATE_QUEUED:
		return "waits for its host to have room"
	}
	return Awaits(t)
}

func lastSentence(text string) string {
	text = text[strings.LastIndexByte(text, '\n')+1:]
	if i := strings.LastIndex(text, ". "); i >= 0 {
		return text[i+2:]
	}
	return text
}
