package monitor

import (
	"cmp"
	"fmt"
	"html/template"
	"strings"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/base/enum"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// toolUse is one tool call: whether it ran, who allowed it, and what came of it.
type toolUse struct {
	Call *commonv1.ToolCall
	// question and ruling are nil unless the agent asked.
	question *commonv1.Question
	ruling   *commonv1.Ruling
	// isOver is set once the agent can say no more of it.
	isOver bool
}

// useOf returns the open call that has an id, and begins one if there is none.
func (c *conversation) useOf(at int64, call *commonv1.ToolCall) *toolUse {
	if c.open == nil {
		c.open = map[string]*toolUse{}
	}
	if c.open[call.GetId()] == nil {
		c.open[call.GetId()] = &toolUse{Call: call}
		c.entries = append(c.entries, &entry{Sequence: at, Kind: toolEntry, Tool: c.open[call.GetId()]})
	}
	return c.open[call.GetId()]
}

func (c *conversation) reportCall(at int64, call *commonv1.ToolCall) {
	if earlier := c.open[call.GetId()]; earlier != nil && call.GetIsNew() {
		earlier.isOver = true
		delete(c.open, call.GetId())
	}
	use := c.useOf(at, call)
	use.Call, use.isOver = call, call.GetStatus() >= commonv1.ToolStatus_TOOL_STATUS_COMPLETED
}

// closeCalls is for the end of an agent's turn.
func (c *conversation) closeCalls() {
	for _, use := range c.open {
		use.isOver = true
	}
	clear(c.open)
}

func (u *toolUse) ask(q *commonv1.Question) { u.question, u.ruling = q, nil }

func (u *toolUse) rule(r *commonv1.Ruling) { u.ruling = r }

// Title names the call, with paths as seen from the workspace.
func (u *toolUse) Title(workspace string) string {
	command := cmp.Or(u.Call.GetCommand(), u.ruling.GetToolCall().GetCommand(), u.question.GetToolCall().GetCommand())
	return view.Reveal(view.Relative(cmp.Or(command, u.Call.GetTitle(), enum.Name(u.Call.GetKind())), workspace))
}

// Outcome says whether it ran, and how it ended.
func (u *toolUse) Outcome() badge {
	answer := u.ruling.GetAnswer()
	isUnanswered := (u.question != nil || u.ruling != nil) && answer == commonv1.Answer_ANSWER_UNSPECIFIED
	switch status := u.Call.GetStatus(); {
	case isUnanswered && u.ruling == nil && !u.isOver:
		return badge{"Waits for you", waiting}
	case isUnanswered, answer == commonv1.Answer_ANSWER_DENY:
		return badge{"Did not run", quiet}
	case u.Call.GetExitCode() != 0:
		return badge{fmt.Sprint("Exit ", u.Call.GetExitCode()), failing}
	case status == commonv1.ToolStatus_TOOL_STATUS_FAILED:
		return badge{"Failed", failing}
	case status == commonv1.ToolStatus_TOOL_STATUS_COMPLETED:
		return badge{"Done", good}
	case !u.isOver:
		return badge{"Running", working}
	case u.Call.GetOutput() != "":
		return badge{"Ran", quiet}
	}
	return badge{"No end reported", quiet}
}

// Leave says who allowed or refused it.
func (u *toolUse) Leave() string {
	r := u.ruling
	byPerson := r.GetQuestionId() != "" && !r.GetByRule()
	switch answer := r.GetAnswer(); {
	case r == nil && u.question == nil:
		return "the agent did not ask"
	case r == nil && !u.isOver:
		return ""
	case answer == commonv1.Answer_ANSWER_UNSPECIFIED:
		return "nobody answered"
	case answer == commonv1.Answer_ANSWER_DENY && byPerson:
		return strings.TrimSuffix("you refused it: "+r.GetReason(), ": ")
	case answer == commonv1.Answer_ANSWER_DENY:
		return "refused without asking you"
	case byPerson:
		return "you allowed it"
	case r.GetByRule():
		return "a rule of yours allowed it"
	}
	return "the task's permissions allowed it"
}

// Whole returns the call with the most that is known of its diff, its output or its plan.
func (u *toolUse) Whole() *commonv1.ToolCall {
	if u.Call.GetDiff()+u.Call.GetOutput() == "" && u.question != nil {
		return u.question.GetToolCall()
	}
	return u.Call
}

// planOf returns the plan that a call asks to act on, rendered, or "".
func planOf(call *commonv1.ToolCall) template.HTML {
	if call.GetKind() != commonv1.ToolKind_TOOL_KIND_SWITCH_MODE {
		return ""
	}
	return markdown(call.GetOutput())
}

// editOf returns the lines of a call's diff. It has no numbers, since agents often give only an excerpt.
func editOf(call *commonv1.ToolCall, workspace string) (lines []line) {
	view.DiffLines(view.Reveal(call.GetDiff()), func(name string) {
		lines = append(lines, line{Kind: remark, Text: view.Relative(name, workspace)})
	}, func(text string) {
		if text[0] != '@' {
			lines = append(lines, line{Kind: kindOf(text), Text: text})
		} else if len(lines) > 0 && lines[len(lines)-1].Kind != remark {
			lines = append(lines, line{Kind: remark, Text: "⋮"})
		}
	})
	return lines
}
