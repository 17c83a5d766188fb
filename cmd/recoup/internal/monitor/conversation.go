package monitor

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/model/commands"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// A page shows the end of a long conversation. `recoup task watch` has all of it.
const (
	maxEntries = 200
	maxEntry   = 32 << 10
)

// conversation is a task's history as a person reads it.
type conversation struct {
	Entries []entry
	Heals   []*commonv1.Heal
	IsCut   bool
}

// entryKind is also a class in the style sheet.
type entryKind string

const (
	promptEntry entryKind = "prompt"
	replyEntry  entryKind = "reply"
	outputEntry entryKind = "output"
	toolEntry   entryKind = "tool"
	noteEntry   entryKind = "note"
	goodEntry   entryKind = "passed"
	badEntry    entryKind = "failed"
)

type entry struct {
	// Sequence is its first event's.
	Sequence int64
	Kind     entryKind
	Text     []byte
	// RunID makes it a link.
	RunID string

	toolID string
}

// IsLong reports whether its end is likely to be a screen or more away.
func (c *conversation) IsLong() bool {
	lines := 0
	for _, e := range c.Entries {
		lines += 1 + bytes.Count(e.Text, []byte("\n")) + len(e.Text)/100
	}
	return lines > 30
}

func (c *conversation) add(event *launchv1.TaskEvent) {
	e := entry{Sequence: event.GetSequence()}
	var text string
	switch kind := event.GetKind().(type) {
	case *launchv1.TaskEvent_Prompt:
		e.Kind, text = promptEntry, clip.Head(kind.Prompt, maxEntry)
	case *launchv1.TaskEvent_Action:
		e.Kind, text = noteEntry, strings.TrimSuffix("Chosen: "+view.ActionPurpose(kind.Action.GetAction())+", "+kind.Action.GetBase(), ", ")
		if kind.Action.GetAutomatic() {
			e.Kind, text = badEntry, view.Retrying(kind.Action)
		}
	case *launchv1.TaskEvent_Activity:
		e.toolID = kind.Activity.GetToolCall().GetId()
		e.Kind, text = describe(kind.Activity)
		if heal := kind.Activity.GetHeal(); heal != nil {
			c.Heals = append(c.Heals, heal)
		}
	case *launchv1.TaskEvent_GateResult:
		if e.Kind, text = badEntry, "The gate "+commands.Ending(kind.GateResult); commands.Passed(kind.GateResult) {
			e.Kind = goodEntry
		}
	case *launchv1.TaskEvent_Sources:
		for _, s := range kind.Sources.GetAttached() {
			e.Kind, text = noteEntry, text+"Attached "+s.GetCheckout().GetPath()+"\n"
		}
	case *launchv1.TaskEvent_Sync:
		e.Kind, text = noteEntry, "Asked to "+view.SyncAsked(kind.Sync)
	case *launchv1.TaskEvent_RedChecks:
		e.Kind, text = noteEntry, "Asked to "+view.FixOf(kind.RedChecks)
	case *launchv1.TaskEvent_Landed:
		e.Kind, text = goodEntry, "It "+view.Landed(kind.Landed)
	case *launchv1.TaskEvent_Rewound:
		e.Kind, text = noteEntry, view.RewoundTo(kind.Rewound.GetResult())
	case *launchv1.TaskEvent_Recovery:
		// The run's own page has the steps between.
		switch e.Kind, e.RunID = noteEntry, kind.Recovery.GetRunId(); kind.Recovery.GetTransition() {
		case recoveryv1.Transition_TRANSITION_CLASSIFIED:
			text = "Recovery began"
		case recoveryv1.Transition_TRANSITION_ENDED:
			text = "Recovery ended as " + strings.Replace(kind.Recovery.GetMessage(), "_", " ", 1)
		default:
		}
	}
	if text != "" {
		e.Text = []byte(text)
		c.put(e)
	}
}

func describe(a *commonv1.Activity) (entryKind, string) {
	switch kind := a.GetKind().(type) {
	case *commonv1.Activity_Message:
		return replyEntry, kind.Message
	case *commonv1.Activity_Output:
		return outputEntry, string(kind.Output)
	case *commonv1.Activity_Note:
		return noteEntry, kind.Note
	case *commonv1.Activity_Discard:
		return badEntry, view.Discarded(kind.Discard)
	case *commonv1.Activity_ToolCall:
		call := kind.ToolCall
		text := clip.Head(cmp.Or(call.GetCommand(), call.GetTitle(), enum.Name(call.GetKind())), 300)
		if call.GetStatus() == commonv1.ToolStatus_TOOL_STATUS_FAILED {
			text += " (failed)"
		}
		return toolEntry, text
	case *commonv1.Activity_Ruling:
		if kind.Ruling.GetAnswer() == commonv1.Answer_ANSWER_DENY {
			return noteEntry, "Not allowed to " + view.Request(kind.Ruling.GetToolCall(), "")
		}
	}
	return "", ""
}

// put joins the pieces of a stream, and the updates of a tool call.
func (c *conversation) put(e entry) {
	for i := len(c.Entries) - 1; e.Kind == toolEntry && i >= 0 && c.Entries[i].Kind != promptEntry && c.Entries[i].RunID == ""; i-- {
		if c.Entries[i].Kind == toolEntry && c.Entries[i].toolID == e.toolID {
			c.Entries[i].Text = e.Text
			return
		}
	}
	if n := len(c.Entries); n > 0 && c.Entries[n-1].Kind == e.Kind && (e.Kind == replyEntry || e.Kind == outputEntry) {
		last := &c.Entries[n-1]
		if last.Text = append(last.Text, e.Text...); len(last.Text) > 2*maxEntry {
			last.Text, c.IsCut = slices.Clone(clip.Tail(last.Text, maxEntry)), true
		}
		return
	}
	if c.Entries = append(c.Entries, e); len(c.Entries) > maxEntries {
		c.Entries, c.IsCut = c.Entries[1:], true
	}
}
