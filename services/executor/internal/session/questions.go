package session

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"

	"github.com/coder/acp-go-sdk"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	"github.com/recoup/recoup/services/executor/internal/permission"
)

const (
	allow     = commonv1.Answer_ANSWER_ALLOW
	always    = commonv1.Answer_ANSWER_ALWAYS
	deny      = commonv1.Answer_ANSWER_DENY
	withdrawn = commonv1.Answer_ANSWER_UNSPECIFIED
)

// questions are a session's requests that went to a person.
type questions struct {
	mu   sync.Mutex
	byID map[string]*question
}

type question struct {
	settled chan struct{}
	answer  commonv1.Answer
}

func (q *questions) open() (string, *question) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.byID == nil {
		q.byID = map[string]*question{}
	}
	id := ids.New()
	q.byID[id] = &question{settled: make(chan struct{})}
	return id, q.byID[id]
}

// answer settles a question. Giving the same answer again is no error.
func (q *questions) answer(id string, answer commonv1.Answer) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if asked := q.byID[id]; asked != nil {
		select {
		case <-asked.settled:
		default:
			asked.answer = answer
			close(asked.settled)
		}
		if asked.answer == answer {
			return nil
		}
	}
	return apierr.New(apierr.Stale, "that question has been answered or withdrawn; look at the task again")
}

// rule decides a request for permission, by asking if it must.
func (t *turn) rule(ctx context.Context, q *questions, u acp.ToolCallUpdate) commonv1.Answer {
	t.mu.Lock()
	if t.over.Err() != nil {
		t.mu.Unlock()
		return withdrawn
	}
	t.asking.Add(1)
	defer t.asking.Done()
	defer t.watchdog.pause()()
	t.flush()
	t.usedTools = true
	call := mergeCall(t.calls[u.ToolCallId], u)
	if t.titleIsCommand && call.GetKind() == commonv1.ToolKind_TOOL_KIND_EXECUTE && call.GetCommand() == "" {
		call.Command = call.GetTitle()
	}
	key := grantKey(call)
	granted := slices.Contains(t.granted, key)
	t.mu.Unlock()

	ruling := &commonv1.Ruling{ToolCall: redactCall(call, t.op.Redactor)}
	switch decision := t.policy.Decide(call); {
	case decision == permission.Allow, decision == permission.Ask && granted:
		ruling.Answer = allow
	case decision == permission.Refuse, t.unattended:
		ruling.Answer = deny
	default:
		id, asked := q.open()
		t.op.Emit(&commonv1.Activity{Kind: &commonv1.Activity_Question{Question: &commonv1.Question{Id: id, ToolCall: ruling.GetToolCall()}}})
		select {
		case <-asked.settled:
		case <-ctx.Done():
		case <-t.over.Done():
		}
		_ = q.answer(id, withdrawn) // It fails if a person was first, and their answer stands.
		ruling.QuestionId, ruling.Answer = id, asked.answer
	}
	if permitted := ruling.GetAnswer() == allow || ruling.GetAnswer() == always; permitted && isCommand(call) {
		t.checkpoints.BeforeCommand(t.over, cmp.Or(call.GetCommand(), call.GetTitle()))
	}
	t.mu.Lock()
	if ruling.GetAnswer() == always {
		t.granted = append(t.granted, key)
	}
	t.denied = ruling.GetAnswer() == deny
	t.rebuffed = t.denied && ruling.GetQuestionId() == ""
	t.mu.Unlock()
	t.op.Emit(&commonv1.Activity{Kind: &commonv1.Activity_Ruling{Ruling: ruling}})
	return ruling.GetAnswer()
}

func isCommand(call *commonv1.ToolCall) bool {
	return call.GetCommand() != "" || call.GetKind() == commonv1.ToolKind_TOOL_KIND_EXECUTE
}

// grantKey is equal for requests that "always" covers. It is a digest because
// it is stored, and a command may hold a secret.
func grantKey(call *commonv1.ToolCall) string {
	what := fmt.Sprintf("run %q", call.GetCommand())
	if call.GetCommand() == "" {
		what = fmt.Sprintf("%d %q %q", call.GetKind(), call.GetTitle(), call.GetPaths())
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
