// Package diagnose tells why an agent's turn failed, from what the agent sent
// over ACP. It never goes by the agent's name, since users wrap agents in
// commands and profiles of their own. It does no I/O.
package diagnose

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/coder/acp-go-sdk"

	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// Failure is a call or a turn that did not succeed.
type Failure struct {
	// Category is TurnFailed if the cause is not recognised.
	Category commonv1.FailureCategory
	// Said is the agent's own account, and may be empty. It is not redacted.
	Said string
	// ResetsAt is when a usage limit ends, or zero if the agent did not say.
	ResetsAt time.Time
}

// Turn gathers the evidence about one prompt. Its zero value is ready to use.
type Turn struct {
	// threadFailed is set once Codex has reported a system error, and
	// threadError is the text that it has sent since.
	threadFailed bool
	threadError  strings.Builder
	// limitEnds is from Claude's latest report of a limit that refused a request.
	limitEnds time.Time
	// writing is set if the latest thing that the model did is unfinished output.
	writing bool
	// retrying is the error that the agent is trying to get past, if that is the latest news.
	retrying string
}

const maxThreadError = 64 << 10

// Observe takes note of an update.
func (t *Turn) Observe(u acp.SessionUpdate) {
	if u.SessionInfoUpdate == nil && u.UsageUpdate == nil {
		t.retrying = ""
	}
	switch {
	case u.AgentMessageChunk != nil:
		t.writing = true
		text := u.AgentMessageChunk.Content.Text
		if t.threadFailed && text != nil && t.threadError.Len() < maxThreadError {
			t.threadError.WriteString(text.Text)
		}
	case u.AgentThoughtChunk != nil:
		t.writing = true
	case u.ToolCall != nil:
		t.writing = !hasEnded(u.ToolCall.Status)
	case u.ToolCallUpdate != nil:
		status, _ := u.ToolCallUpdate.Status.Value()
		if hasEnded(status) {
			t.writing = false
		}
	case u.SessionInfoUpdate != nil:
		meta, _ := u.SessionInfoUpdate.Meta.Value()
		t.observeThread(meta)
	case u.UsageUpdate != nil:
		t.observeLimit(u.UsageUpdate.Meta)
	}
}

// Retrying returns the error after which the agent has done nothing but try again,
// or "". With no network, Codex does so for ever. The text is not redacted.
func (t *Turn) Retrying() string { return t.retrying }

func hasEnded(status acp.ToolCallStatus) bool {
	return status == acp.ToolCallStatusCompleted || status == acp.ToolCallStatusFailed
}

func (t *Turn) observeThread(meta acp.Meta) {
	var codex struct {
		ThreadStatus struct{ Type string }
		Error        struct {
			Message           string
			AdditionalDetails string
			WillRetry         bool
		}
	}
	decode(meta["codex"], &codex)
	if codex.Error.WillRetry {
		t.retrying = cmp.Or(codex.Error.AdditionalDetails, codex.Error.Message)
	}
	switch codex.ThreadStatus.Type {
	case "systemError":
		t.threadFailed = true
	case "active": // It has got past any earlier error.
		t.threadFailed = false
		t.threadError.Reset()
	}
}

func (t *Turn) observeLimit(meta acp.Meta) {
	var limit struct {
		Status   string
		ResetsAt float64
	}
	decode(meta["_claude/rateLimit"], &limit)
	switch {
	case limit.Status == "rejected" && limit.ResetsAt > 0:
		t.limitEnds = time.Unix(int64(limit.ResetsAt), 0)
	case limit.Status != "":
		t.limitEnds = time.Time{}
	}
}

// Ending is how the agent answered a prompt.
type Ending struct {
	// Err is the call's error. StopReason counts only if it is nil.
	Err        error
	StopReason acp.StopReason
	// Denied is set if the agent's latest request for permission was refused.
	Denied bool
	// Stalled is set if Recoup gave up on an agent that made no progress.
	Stalled bool
}

// Failure returns nil if the agent finished its turn. now must be in the agent's
// time zone, in which it writes times that name none.
func (t *Turn) Failure(end Ending, now time.Time) *Failure {
	var failure *Failure
	switch {
	case end.Stalled && t.retrying != "":
		failure = newFailure(byWords(t.retrying), "it stalled, trying to get past this error: "+t.retrying, now)
	case end.Err != nil:
		failure = Error(end.Err, now)
	case t.threadFailed:
		// Codex ends such a turn as if all were well.
		said := cmp.Or(strings.TrimSpace(t.threadError.String()), "it reported a system error, and gave no reason")
		failure = newFailure(byWords(said), said, now)
	default:
		failure = t.byStopReason(end)
	}
	if failure != nil && failure.Category == apierr.AgentRateLimited && t.limitEnds.After(now) {
		failure.ResetsAt = t.limitEnds
	}
	return failure
}

func (t *Turn) byStopReason(end Ending) *Failure {
	category := apierr.TurnFailed
	switch end.StopReason {
	case acp.StopReasonEndTurn:
		return nil
	case acp.StopReasonCancelled:
		if end.Denied { // This is how some agents take no for an answer.
			return nil
		}
	case acp.StopReasonRefusal:
		category = apierr.ReplyBlocked
	case acp.StopReasonMaxTurnRequests:
		category = apierr.ReplyCutOff
	case acp.StopReasonMaxTokens:
		category = apierr.ReplyCutOff
		// Gemini gives this reason for a request that would not fit the context.
		// It does not send that request, so no reply is under way.
		if !t.writing {
			category = apierr.ContextFull
		}
	}
	return &Failure{Category: category, Said: fmt.Sprintf("it stopped with the reason %q", end.StopReason)}
}

func newFailure(category commonv1.FailureCategory, said string, now time.Time) *Failure {
	failure := &Failure{Category: cmp.Or(category, apierr.TurnFailed), Said: said}
	if category == apierr.AgentRateLimited {
		failure.ResetsAt = resetTime(said, now)
	}
	return failure
}
