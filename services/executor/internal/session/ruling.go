package session

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/coder/acp-go-sdk"

	"github.com/recoup/recoup/internal/base/clip"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	"github.com/recoup/recoup/services/executor/internal/permission"
	"github.com/recoup/recoup/services/executor/internal/rules"
	"github.com/recoup/recoup/services/executor/internal/toolcall"
)

// rule decides a request for permission, by asking if it must.
func (t *turn) rule(ctx context.Context, q *questions, u acp.ToolCallUpdate) commonv1.Answer {
	t.mu.Lock()
	// An agent that is being interrupted must hear the person's reason before it asks again.
	if t.over.Err() != nil || t.objection != "" {
		t.mu.Unlock()
		return withdrawn
	}
	t.asking.Add(1)
	defer t.asking.Done()
	defer t.watchdog.pause()()
	t.flush()
	t.usedTools = true
	call := toolcall.Merge(t.calls[u.ToolCallId], u)
	if known := t.calls[u.ToolCallId]; known != nil {
		known.Diff = call.GetDiff() // Some agents give it only as they ask.
	}
	if t.titleIsCommand && call.GetKind() == commonv1.ToolKind_TOOL_KIND_EXECUTE && call.GetCommand() == "" {
		call.Command = call.GetTitle()
	}
	t.mu.Unlock()

	ruling := &commonv1.Ruling{ToolCall: toolcall.Brief(call, t.op.Redactor)}
	isGranted, _ := t.isGranted(q.rules, call)
	switch decision := t.policy.Decide(call); {
	case decision == permission.Allow, decision == permission.Ask && isGranted:
		ruling.Answer, ruling.ByRule = allow, decision == permission.Ask
	case decision == permission.Refuse, t.unattended:
		ruling.Answer = deny
	default:
		t.ask(ctx, q, call, ruling)
	}
	if permitted := ruling.GetAnswer() == allow || ruling.GetAnswer() == always; permitted && toolcall.IsCommand(call) {
		t.checkpoints.BeforeCommand(t.over, cmp.Or(call.GetCommand(), call.GetTitle()))
	}
	t.mu.Lock()
	t.denied = ruling.GetAnswer() == deny || t.objection != ""
	t.rebuffed = t.denied && ruling.GetQuestionId() == ""
	t.mu.Unlock()
	t.op.Emit(&commonv1.Activity{Kind: &commonv1.Activity_Ruling{Ruling: ruling}})
	return ruling.GetAnswer()
}

// isGranted reports whether a person has allowed a call for good. If not, that may change when added is closed.
func (t *turn) isGranted(table *rules.Table, call *commonv1.ToolCall) (_ bool, added <-chan struct{}) {
	held, added := table.For(t.taskID, t.repository)
	key := digest(call)
	isExact := slices.Contains(t.granted, key) || slices.ContainsFunc(held, func(r rules.Rule) bool { return r.Digest == key })
	policy := t.policy
	for _, r := range held {
		policy.Rules = append(policy.Rules, r.Patterns...)
	}
	return isExact || policy.Decide(call) == permission.Allow, added
}

// ask puts a call to a person, and fills the ruling in with what comes of that.
func (t *turn) ask(ctx context.Context, q *questions, call *commonv1.ToolCall, ruling *commonv1.Ruling) {
	exact, offer := t.rulesFor(call)
	id, asked := q.open(exact, offer)
	offered := offer.Proto()
	offered.TaskId = ""
	t.op.Emit(&commonv1.Activity{Kind: &commonv1.Activity_Question{Question: &commonv1.Question{
		Id: id, ToolCall: toolcall.Whole(call, t.op.Redactor), Offer: offered,
	}}})
	for !asked.isSettled() {
		// The answer to another question, also of another task, may make a rule that covers this one.
		isGranted, added := t.isGranted(q.rules, call)
		if isGranted {
			ruling.ByRule = q.settle(asked, allow)
		}
		select {
		case <-added:
		case <-asked.settled:
		case <-ctx.Done():
			q.settle(asked, withdrawn)
		case <-t.over.Done():
			q.settle(asked, withdrawn)
		}
	}
	ruling.QuestionId, ruling.Answer, ruling.Rule = id, asked.answer, asked.made
	if reason := strings.TrimSpace(asked.reason); reason != "" {
		ruling.Reason = t.op.Redactor.String(reason)
		t.object(q, fmt.Sprintf("I refused your request to %s\n\n%s", exact.Request, reason))
	}
}

// rulesFor returns the rule that covers just a call, and the one to offer for it.
func (t *turn) rulesFor(call *commonv1.ToolCall) (exact, offer rules.Rule) {
	exact = rules.Rule{
		Digest:     digest(call),
		Request:    clip.Head(t.op.Redactor.String(describe(call)), 1<<10),
		TaskID:     t.taskID,
		Repository: t.repository,
	}
	patterns := t.policy.Offer(call.GetCommand())
	if all := strings.Join(patterns, " "); all == "" || t.op.Redactor.String(all) != all {
		return exact, exact
	}
	return exact, rules.Rule{Patterns: patterns, TaskID: t.taskID, Repository: t.repository}
}

// object interrupts the agent, so that it hears a person's reason before it tries something else.
// ACP has no room for one in a refusal, so it follows as a prompt.
func (t *turn) object(q *questions, objection string) {
	t.mu.Lock()
	t.objection = strings.TrimSpace(t.objection + "\n\n" + objection)
	interrupt := t.interrupt
	t.mu.Unlock()
	// This is sent while the agent still waits for the refusal, so it cannot hit the prompt that follows.
	interrupt()
	q.withdrawAll()
}

func describe(call *commonv1.ToolCall) string {
	switch {
	case call.GetCommand() != "":
		return "run: " + call.GetCommand()
	case len(call.GetPaths()) > 0:
		return fmt.Sprintf("use %q on %s", call.GetTitle(), bytes.Join(call.GetPaths(), []byte(", ")))
	}
	return fmt.Sprintf("use %q", call.GetTitle())
}

// digest is equal for requests that an exact rule covers. It is stored in place of them, since a command may hold a secret.
func digest(call *commonv1.ToolCall) string {
	what := fmt.Sprintf("run %q", call.GetCommand())
	if call.GetCommand() == "" {
		what = fmt.Sprintf("%d %q %q", call.GetKind(), call.GetTitle(), call.GetPaths())
	}
	// Every plan has the same title, and to approve one is not to approve the next.
	if call.GetKind() == commonv1.ToolKind_TOOL_KIND_SWITCH_MODE {
		what += call.GetOutput()
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(what)))
}

// outcome puts an answer in terms of the options that the agent offered.
// "Always" is Recoup's to remember: an agent's own may cover far more than the
// person saw, or be written into the workspace.
func outcome(answer commonv1.Answer, options []acp.PermissionOption) acp.RequestPermissionOutcome {
	kinds := map[commonv1.Answer][]acp.PermissionOptionKind{
		allow:  {acp.PermissionOptionKindAllowOnce, acp.PermissionOptionKindAllowAlways},
		always: {acp.PermissionOptionKindAllowOnce, acp.PermissionOptionKindAllowAlways},
		deny:   {acp.PermissionOptionKindRejectOnce, acp.PermissionOptionKindRejectAlways},
	}
	for _, kind := range kinds[answer] {
		if i := slices.IndexFunc(options, func(o acp.PermissionOption) bool { return o.Kind == kind }); i >= 0 {
			return acp.NewRequestPermissionOutcomeSelected(options[i].OptionId)
		}
	}
	return acp.NewRequestPermissionOutcomeCancelled()
}
