package monitor

import (
	"html/template"
	"slices"
	"strings"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/model/commands"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

const (
	// entriesAtOnce is how many a page begins with, and how many more each "Load earlier" gives.
	entriesAtOnce = 200
	maxEntry      = 64 << 10
)

// conversation is a task's history as a person reads it.
type conversation struct {
	entries []*entry
	// open are the tool calls that have not ended, by their ids.
	open map[string]*toolUse
}

// entryKind is also a class in the style sheet.
type entryKind string

const (
	promptEntry  entryKind = "prompt"
	replyEntry   entryKind = "reply"
	outputEntry  entryKind = "output"
	toolEntry    entryKind = "tool"
	planEntry    entryKind = "plan"
	noteEntry    entryKind = "note"
	goodEntry    entryKind = "passed"
	badEntry     entryKind = "failed"
	failureEntry entryKind = "failure"
)

type entry struct {
	// Sequence is its first event's.
	Sequence int64
	Kind     entryKind
	Text     []byte
	// IsCut means that the start of Text has been dropped.
	IsCut bool
	// RunID makes it a link.
	RunID   string
	Tool    *toolUse
	Plan    *commonv1.Plan
	Failure *launchv1.TaskFailure

	// html is Text as Markdown, or "" until that is needed again.
	html template.HTML
}

// HTML returns the text rendered.
func (e *entry) HTML() template.HTML {
	if e.html == "" {
		e.html = markdown(string(e.Text))
	}
	return e.html
}

// since returns the entries from a sequence on, or with 0 the latest. earlier is where more of them would begin, or 0.
func (c *conversation) since(from int64) (entries []*entry, earlier int64) {
	first := max(0, len(c.entries)-entriesAtOnce)
	if from > 0 {
		first, _ = slices.BinarySearchFunc(c.entries, from, func(e *entry, sequence int64) int { return int(e.Sequence - sequence) })
	}
	if first > 0 {
		earlier = c.entries[max(0, first-entriesAtOnce)].Sequence
	}
	return c.entries[first:], earlier
}

func (c *conversation) add(event *launchv1.TaskEvent) {
	at := event.GetSequence()
	switch kind := event.GetKind().(type) {
	case *launchv1.TaskEvent_Prompt:
		c.say(at, promptEntry, clip.Head(kind.Prompt, maxEntry))
	case *launchv1.TaskEvent_State:
		c.enter(at, kind.State)
	case *launchv1.TaskEvent_Failure:
		c.entries = append(c.entries, &entry{Sequence: at, Kind: failureEntry, Failure: kind.Failure})
	case *launchv1.TaskEvent_Action:
		if kind.Action.GetAutomatic() {
			c.say(at, noteEntry, view.Retrying(kind.Action))
		} else {
			c.say(at, noteEntry, strings.TrimSuffix("Chosen: "+view.ActionPurpose(kind.Action.GetAction())+", "+kind.Action.GetBase(), ", "))
		}
	case *launchv1.TaskEvent_Activity:
		c.addActivity(at, kind.Activity)
	case *launchv1.TaskEvent_Job:
		c.addActivity(at, kind.Job.GetActivity())
		if ended := kind.Job.GetEnded(); ended.GetOutcome() == launchv1.JobOutcome_JOB_OUTCOME_FAILED {
			c.say(at, badEntry, sentence(ended.GetMessage()))
		}
	case *launchv1.TaskEvent_GateResult:
		tone := badEntry
		if commands.Passed(kind.GateResult) {
			tone = goodEntry
		}
		c.say(at, tone, "The gate "+commands.Ending(kind.GateResult))
	case *launchv1.TaskEvent_Sources:
		var lines []string
		for _, s := range kind.Sources.GetAttached() {
			lines = append(lines, "Attached "+s.GetCheckout().GetPath())
		}
		c.say(at, noteEntry, strings.Join(lines, "\n"))
	case *launchv1.TaskEvent_Sync:
		c.say(at, noteEntry, "Asked to "+view.SyncAsked(kind.Sync))
	case *launchv1.TaskEvent_RedChecks:
		c.say(at, noteEntry, "Asked to "+view.FixOf(kind.RedChecks))
	case *launchv1.TaskEvent_Landed:
		c.say(at, goodEntry, "It "+view.Landed(kind.Landed))
	case *launchv1.TaskEvent_Rewound:
		c.say(at, noteEntry, view.RewoundTo(kind.Rewound.GetResult()))
	case *launchv1.TaskEvent_Recovery:
		c.addRecovery(at, kind.Recovery)
	}
}

func (c *conversation) enter(at int64, state launchv1.TaskState) {
	if state != launchv1.TaskState_TASK_STATE_RUNNING && state != launchv1.TaskState_TASK_STATE_AWAITING_ANSWER {
		c.closeCalls()
	}
	if state == launchv1.TaskState_TASK_STATE_CANCELLED {
		c.say(at, badEntry, "The turn was stopped.")
	}
}

// addRecovery leaves the steps between to the run's own page.
func (c *conversation) addRecovery(at int64, e *recoveryv1.LedgerEntry) {
	c.closeCalls()
	text := ""
	switch e.GetTransition() {
	case recoveryv1.Transition_TRANSITION_CLASSIFIED:
		text = "Recovery began"
	case recoveryv1.Transition_TRANSITION_ENDED:
		text = "Recovery ended as " + strings.Replace(e.GetMessage(), "_", " ", 1)
	default:
		return
	}
	c.entries = append(c.entries, &entry{Sequence: at, Kind: noteEntry, Text: []byte(text), RunID: e.GetRunId()})
}

func (c *conversation) addActivity(at int64, a *commonv1.Activity) {
	switch kind := a.GetKind().(type) {
	case *commonv1.Activity_Message:
		c.stream(at, replyEntry, []byte(kind.Message))
	case *commonv1.Activity_Output:
		c.stream(at, outputEntry, kind.Output)
	case *commonv1.Activity_Note:
		c.say(at, noteEntry, kind.Note)
	case *commonv1.Activity_Heal:
		c.say(at, goodEntry, "Healed by itself ("+strings.ToLower(words(kind.Heal.GetKind()))+"): "+kind.Heal.GetMessage())
	case *commonv1.Activity_Discard:
		c.say(at, badEntry, view.Discarded(kind.Discard))
	case *commonv1.Activity_Plan:
		c.putPlan(at, kind.Plan)
	case *commonv1.Activity_ToolCall:
		c.reportCall(at, kind.ToolCall)
	case *commonv1.Activity_Question:
		c.useOf(at, kind.Question.GetToolCall()).ask(kind.Question)
	case *commonv1.Activity_Ruling:
		c.useOf(at, kind.Ruling.GetToolCall()).rule(kind.Ruling)
	}
}

func (c *conversation) say(at int64, kind entryKind, text string) {
	if text != "" {
		c.entries = append(c.entries, &entry{Sequence: at, Kind: kind, Text: []byte(text)})
	}
}

// stream joins the pieces of a reply, or of an output. A long reply goes on in another entry, and a long output keeps its end.
func (c *conversation) stream(at int64, kind entryKind, piece []byte) {
	n := len(c.entries)
	if n == 0 || c.entries[n-1].Kind != kind || kind == replyEntry && len(c.entries[n-1].Text) > maxEntry {
		c.say(at, kind, string(piece))
		return
	}
	last := c.entries[n-1]
	last.Text, last.html = append(last.Text, piece...), ""
	if kind == outputEntry && len(last.Text) > 2*maxEntry {
		last.Text, last.IsCut = slices.Clone(clip.Tail(last.Text, maxEntry)), true
	}
}

// putPlan ticks off the turn's list where it stands, unless its steps have changed.
func (c *conversation) putPlan(at int64, plan *commonv1.Plan) {
	sameText := func(a, b *commonv1.PlanStep) bool { return a.GetText() == b.GetText() }
	for _, e := range slices.Backward(c.entries) {
		if e.Kind == planEntry && slices.EqualFunc(e.Plan.GetSteps(), plan.GetSteps(), sameText) {
			e.Plan = plan
			return
		} else if e.Kind == planEntry || e.Kind == promptEntry {
			break
		}
	}
	if len(plan.GetSteps()) > 0 {
		c.entries = append(c.entries, &entry{Sequence: at, Kind: planEntry, Plan: plan})
	}
}
