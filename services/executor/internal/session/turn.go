package session

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/coder/acp-go-sdk"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/commands"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	"github.com/recoup/recoup/services/executor/internal/agent"
	"github.com/recoup/recoup/services/executor/internal/checkpoint"
	"github.com/recoup/recoup/services/executor/internal/diagnose"
	"github.com/recoup/recoup/services/executor/internal/layout"
	"github.com/recoup/recoup/services/executor/internal/permission"
	"github.com/recoup/recoup/services/executor/internal/repoint"
	"github.com/recoup/recoup/services/executor/internal/toolcall"
)

// turn makes activity of what an agent does between a prompt and its reply.
type turn struct {
	op                         *operation.Op
	policy                     permission.Policy
	unattended, titleIsCommand bool
	taskID, repository         string
	// granted are the digests of what a person allowed for good before there were rules.
	granted     []string
	checkpoints *checkpoint.Turn
	// over ends with the turn, and withdraws its questions.
	over     context.Context
	finish   context.CancelFunc
	asking   sync.WaitGroup
	watchdog watchdog

	mu               sync.Mutex
	message, thought *redact.Writer
	reply            *clip.Buffer
	calls            map[acp.ToolCallId]*commonv1.ToolCall
	// lastReply is what the agent has said since its latest tool call, or else before it.
	lastReply *clip.Buffer
	// callIsLatest is set from a new tool call until the agent speaks again.
	callIsLatest bool
	// objection is a person's reason for a refusal, until the agent is sent it.
	objection string
	// interrupt asks the agent to end the prompt that is under way.
	interrupt func()
	// rebuffed is set while the agent has done nothing since the policy refused it.
	rebuffed bool
	// denied is set if the latest request for permission was refused, by the policy or a person.
	denied bool
	// usedTools is set by a tool call, and by any request to the client.
	usedTools bool
	// evidence is about the latest prompt, which may be a nudge.
	evidence *diagnose.Turn
	meter    meter
	// giveUp ends the prompt that is under way.
	giveUp context.CancelCauseFunc
}

func newTurn(ctx context.Context, op *operation.Op, spec *executorv1.Session, scope func() layout.Layout, granted []string) *turn {
	t := &turn{
		op: op, unattended: spec.GetUnattended(), granted: granted, taskID: spec.GetId(), repository: spec.GetRepository(),
		lastReply: clip.NewBuffer(0, maxLastReply),
		reply:     clip.NewBuffer(0, maxRemark), calls: map[acp.ToolCallId]*commonv1.ToolCall{},
		policy: permission.Policy{
			Level: spec.GetPermissions().GetLevel(), Patterns: spec.GetPermissions().GetAllowedCommands(),
			Layout: scope, Gate: repoint.Into(spec.GetScratch()).WithHome(op.Env).Text(commands.Line(spec.GetGate())),
		},
	}
	t.evidence = new(diagnose.Turn)
	t.over, t.finish = context.WithCancel(ctx)
	t.message = op.Redactor.NewWriter(textWriter(func(text string) {
		if t.callIsLatest && strings.TrimSpace(text) != "" {
			t.lastReply, t.callIsLatest = clip.NewBuffer(0, maxLastReply), false
		}
		_, _ = io.MultiWriter(t.reply, t.lastReply).Write([]byte(text))
		op.Emit(&commonv1.Activity{Kind: &commonv1.Activity_Message{Message: text}})
	}))
	t.thought = op.Redactor.NewWriter(textWriter(func(text string) {
		op.Emit(&commonv1.Activity{Kind: &commonv1.Activity_Thought{Thought: text}})
	}))
	return t
}

// textWriter passes text on in pieces of a bounded size. It never fails.
type textWriter func(string)

func (emit textWriter) Write(p []byte) (int, error) {
	const maxPiece = 32 << 10
	for text := strings.ToValidUTF8(string(p), "\uFFFD"); text != ""; {
		n := min(len(text), maxPiece)
		for n < len(text) && !utf8.RuneStart(text[n]) {
			n--
		}
		emit(text[:n])
		text = text[n:]
	}
	return len(p), nil
}

// flush lets out the text that was held back in case it began a secret. It needs t.mu.
func (t *turn) flush() {
	_, _ = t.thought.Flush(), t.message.Flush()
}

const (
	nudge     = "That request was refused, and nobody is there to allow it. Go on without it."
	maxNudges = 5

	maxLastReply = 8 << 10
)

// converse sends a prompt. Codex and OpenCode take a refusal for a person who is
// about to speak, and stop; when it was the policy's, they are told to go on.
func (t *turn) converse(ctx context.Context, conversation *agent.Session, prompt string, stallLimit time.Duration) diagnose.Ending {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	t.mu.Lock()
	t.giveUp, t.interrupt = giveUp, func() { conversation.Interrupt(ctx) }
	t.mu.Unlock()
	go t.watchdog.watch(ctx, stallLimit, giveUp)
	for nudges := 0; ; {
		reply, err := conversation.Prompt(ctx, prompt)
		t.mu.Lock()
		t.meter.observeReply(reply.Usage)
		ending := diagnose.Ending{Err: err, StopReason: reply.StopReason, Denied: t.denied, Stalled: errors.Is(err, errStalled)}
		prompt, t.objection = t.objection, ""
		if prompt == "" && t.rebuffed && nudges < maxNudges {
			prompt = nudge
			nudges++
		}
		// Another prompt would hide a failure, if the agent then said that it had nothing to do.
		again := prompt != "" && t.evidence.Failure(ending, time.Now()) == nil
		if again {
			t.flush()
			t.rebuffed, t.denied, t.callIsLatest = false, false, true
			t.evidence = new(diagnose.Turn)
		}
		t.mu.Unlock()
		if !again {
			return ending
		}
	}
}

// turnRecord is what is left of a turn that has ended.
type turnRecord struct {
	reply, lastReply string
	usedTools        bool
	// failure is nil if the agent finished.
	failure *diagnose.Failure
}

// end withdraws the turn's questions. now is in the agent's time zone.
func (t *turn) end(ending diagnose.Ending, now time.Time) turnRecord {
	t.mu.Lock()
	t.finish()
	t.flush()
	t.mu.Unlock()
	t.asking.Wait()

	t.mu.Lock()
	defer t.mu.Unlock()
	return turnRecord{
		reply:     strings.ToValidUTF8(string(t.reply.Bytes()), ""),
		lastReply: strings.TrimSpace(strings.ToValidUTF8(string(t.lastReply.Bytes()), "")),
		usedTools: t.usedTools,
		failure:   t.evidence.Failure(ending, now),
	}
}

// noteFileAccess counts a read or a write through the client, which need not be announced.
func (t *turn) noteFileAccess() {
	t.watchdog.feed()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.usedTools = true
}

func (t *turn) update(u acp.SessionUpdate) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.observe(u)
	t.watchCost(u)
	switch {
	case u.AgentMessageChunk != nil && u.AgentMessageChunk.Content.Text != nil:
		t.rebuffed = false
		_ = t.thought.Flush()
		_, _ = t.message.Write([]byte(u.AgentMessageChunk.Content.Text.Text))
	case u.AgentThoughtChunk != nil && u.AgentThoughtChunk.Content.Text != nil:
		_, _ = t.thought.Write([]byte(u.AgentThoughtChunk.Content.Text.Text))
	case u.ToolCall != nil:
		c := u.ToolCall
		// Some agents number their calls afresh. An earlier call's command, kept
		// under the same id, could make this one pass as allowed.
		delete(t.calls, c.ToolCallId)
		t.rebuffed = false
		t.reportCall(acp.ToolCallUpdate{
			ToolCallId: c.ToolCallId, Title: acp.PatchSet(c.Title), Kind: acp.PatchSet(c.Kind), Status: acp.PatchSet(c.Status),
			Locations: acp.PatchSet(c.Locations), Content: acp.PatchSet(c.Content), RawInput: acp.PatchSet(c.RawInput),
			RawOutput: acp.PatchSet(c.RawOutput), Meta: acp.PatchSet(c.Meta),
		})
	case u.ToolCallUpdate != nil:
		c := u.ToolCallUpdate
		t.reportCall(acp.ToolCallUpdate{
			ToolCallId: c.ToolCallId, Title: c.Title, Kind: c.Kind, Status: c.Status,
			Locations: c.Locations, Content: c.Content, RawInput: c.RawInput, RawOutput: c.RawOutput, Meta: c.Meta,
		})
	case u.Plan != nil:
		t.flush()
		t.op.Emit(&commonv1.Activity{Kind: &commonv1.Activity_Plan{Plan: toolcall.Plan(u.Plan.Entries, t.op.Redactor)}})
	}
}

// observe passes an update to the evidence and the watchdog. It needs t.mu.
func (t *turn) observe(u acp.SessionUpdate) {
	known := t.evidence.Retrying()
	t.evidence.Observe(u)
	switch cause := t.evidence.Retrying(); cause {
	case "":
		t.watchdog.feed()
	case known:
		// Trying again is no progress, or an agent with no network would never stall.
	default:
		t.flush()
		t.op.Notef("The agent is trying its provider again, after: %s", clip.Head(t.op.Redactor.String(cause), 300))
	}
}

// watchCost stops an agent that works on past its budget. Some report their cost only as they
// finish, and a turn that is finished is not failed for it. It needs t.mu.
func (t *turn) watchCost(u acp.SessionUpdate) {
	worksOn := u.AgentMessageChunk != nil || u.AgentThoughtChunk != nil || u.ToolCall != nil
	switch {
	case t.over.Err() != nil:
	case u.UsageUpdate != nil:
		t.meter.observeCost(u.UsageUpdate.Cost)
	case worksOn && t.meter.isOverBudget() && t.giveUp != nil:
		t.giveUp(errOverBudget)
	}
}

// reportCall needs t.mu.
func (t *turn) reportCall(u acp.ToolCallUpdate) {
	t.usedTools = true
	before := t.calls[u.ToolCallId]
	after := toolcall.Merge(before, u)
	t.calls[u.ToolCallId] = after
	if before != nil && before.GetTitle() == after.GetTitle() && before.GetStatus() == after.GetStatus() {
		return
	}
	t.flush()
	t.callIsLatest = t.callIsLatest || before == nil
	report := toolcall.Brief(after, t.op.Redactor)
	if toolcall.HasEnded(after) {
		report = toolcall.Whole(after, t.op.Redactor)
		after.Output, after.Diff = "", "" // A long turn has thousands of calls.
	}
	report.IsNew = before == nil
	t.op.Emit(&commonv1.Activity{Kind: &commonv1.Activity_ToolCall{ToolCall: report}})
}
