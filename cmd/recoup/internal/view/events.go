package view

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/model/commands"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// TaskEvent shows one item of a task's history.
func (v *View) TaskEvent(spec *launchv1.TaskSpec, e *launchv1.TaskEvent) {
	switch kind := e.GetKind().(type) {
	case *launchv1.TaskEvent_Prompt:
		clear(v.tools)
		first, _, more := strings.Cut(strings.TrimSpace(kind.Prompt), "\n")
		if more {
			first += " …"
		}
		v.lines(accent.Render("> "), bold, clip.Head(first, 200))
	case *launchv1.TaskEvent_Failure:
		v.failure = kind.Failure
	case *launchv1.TaskEvent_Action:
		if kind.Action.GetAutomatic() {
			v.automaticRetry(kind.Action)
			return
		}
		v.lines(accent.Render("> "), bold, strings.TrimSpace(enum.Name(kind.Action.GetAction())+" "+kind.Action.GetBase()))
	case *launchv1.TaskEvent_Sources:
		for _, source := range kind.Sources.GetAttached() {
			v.Notef("Attached %s.", source.GetCheckout().GetPath())
		}
	case *launchv1.TaskEvent_State:
		if kind.State == launchv1.TaskState_TASK_STATE_CHECKING {
			v.Headingf("Gate: %s", commands.Redacted(spec.GetGate(), os.Environ()))
		}
	case *launchv1.TaskEvent_Activity:
		v.Activity(kind.Activity)
	case *launchv1.TaskEvent_GateResult:
		r := kind.GateResult
		v.Checkf(commands.Passed(r), "The gate %s (%v).", commands.Ending(r), r.GetDuration().AsDuration().Round(time.Millisecond))
	case *launchv1.TaskEvent_Sync:
		v.lines(accent.Render("> "), bold, SyncAsked(kind.Sync))
	case *launchv1.TaskEvent_RedChecks:
		v.lines(accent.Render("> "), bold, FixOf(kind.RedChecks))
	case *launchv1.TaskEvent_Landed:
		v.Notef("It %s.", Landed(kind.Landed))
	case *launchv1.TaskEvent_Rewound:
		v.Notef("%s", RewoundTo(kind.Rewound.GetResult()))
	case *launchv1.TaskEvent_Recovery:
		v.entry(kind.Recovery)
	}
}

// automaticRetry also shows the failure, which for any other retry the summary has done.
func (v *View) automaticRetry(action *launchv1.ActionTaken) {
	if v.failure.GetStamp() == action.GetStamp() {
		v.Checkf(false, "Failed (%s): %s", enum.Name(v.failure.GetCategory()), v.failure.GetMessage())
		v.tail(v.failure.GetDetails(), 5)
	}
	clear(v.tools)
	v.lines(warn.Render("● "), plain, Retrying(action))
}

// RunEvent shows one item of a run's stream.
func (v *View) RunEvent(e *recoveryv1.RunEvent) {
	if entry := e.GetEntry(); entry != nil {
		v.entry(entry)
	} else {
		v.Activity(e.GetActivity())
	}
}

// Activity shows one thing that happened on a host.
func (v *View) Activity(a *commonv1.Activity) {
	switch kind := a.GetKind().(type) {
	case *commonv1.Activity_Note:
		v.Notef("%s", kind.Note)
	case *commonv1.Activity_Output:
		v.commandOutput(kind.Output)
	case *commonv1.Activity_Message:
		v.stream(kind.Message)
	case *commonv1.Activity_ToolCall:
		v.toolCall(kind.ToolCall)
	case *commonv1.Activity_Question:
		v.lines(warn.Render("? "), plain, "The agent asks to "+Request(kind.Question.GetToolCall()))
	case *commonv1.Activity_Ruling:
		v.ruling(kind.Ruling)
	case *commonv1.Activity_Heal:
		v.Healf(kind.Heal.GetKind(), "%s", kind.Heal.GetMessage())
	}
}

// Healf announces a fault that Recoup got past by itself.
func (v *View) Healf(kind commonv1.HealKind, format string, args ...any) {
	v.Checkf(true, "Healed (%s): %s", enum.Name(kind), fmt.Sprintf(format, args...))
}

func (v *View) toolCall(call *commonv1.ToolCall) {
	title, _, _ := strings.Cut(cmp.Or(call.GetTitle(), enum.Name(call.GetKind())), "\n")
	if call.GetStatus() == commonv1.ToolStatus_TOOL_STATUS_FAILED {
		v.lines(bad.Render("  • "), faint, title+" (failed)")
	} else if v.tools[call.GetId()] != title {
		v.lines(accent.Render("  • "), faint, title)
	}
	v.tools[call.GetId()] = title
	if call.GetStatus() >= commonv1.ToolStatus_TOOL_STATUS_COMPLETED {
		delete(v.tools, call.GetId())
	}
}

func (v *View) ruling(r *commonv1.Ruling) {
	switch denied := r.GetAnswer() == commonv1.Answer_ANSWER_DENY; {
	case r.GetQuestionId() == "" && denied:
		v.lines(bad.Render("  • "), faint, "Refused without asking: "+Request(r.GetToolCall()))
	case r.GetQuestionId() == "":
	case r.GetAnswer() == commonv1.Answer_ANSWER_UNSPECIFIED:
		v.Notef("  The question was withdrawn.")
	case denied:
		v.Notef("  Denied.")
	default:
		v.Notef("  Allowed.")
	}
}

// Request says what a tool call would do, to follow "asks to". It leads with
// the command or the paths, since the title is only the agent's word for them.
func Request(call *commonv1.ToolCall) string {
	verb := strings.ReplaceAll(enum.Name(call.GetKind()), "_", " ")
	if call.GetKind() == commonv1.ToolKind_TOOL_KIND_UNSPECIFIED {
		verb = "use a tool"
	}
	switch {
	case call.GetCommand() != "":
		return Reveal("run: " + call.GetCommand())
	case len(call.GetPaths()) > 0:
		return Reveal(fmt.Sprintf("%s: %s (%s)", verb, bytes.Join(call.GetPaths(), []byte(", ")), call.GetTitle()))
	}
	return Reveal(verb + ": " + call.GetTitle())
}

func (v *View) entry(e *recoveryv1.LedgerEntry) {
	clear(v.tools) // The next agent may use the same ids.
	if e.GetTransition() == recoveryv1.Transition_TRANSITION_CLASSIFIED {
		v.Headingf("Recovery %.8s", e.GetRunId())
	}
	phase := ""
	if e.GetPhase() != recoveryv1.Phase_PHASE_UNSPECIFIED {
		phase = enum.Name(e.GetPhase())
	}
	v.lines(accent.Render(fmt.Sprintf("  %-20s", phase)), plain, e.GetMessage())
	v.Diff("    ", e.GetProposal().GetDiff())
	v.findings(e.GetReview())
	// The first red output has been shown already; after a fix it is news.
	if gate := e.GetGateResult(); gate != nil && e.GetAttempt() > 0 && !commands.Passed(gate) {
		v.tail(gate.GetOutput(), 10)
	}
}

func (v *View) findings(review *recoveryv1.Review) {
	for _, f := range review.GetFindings() {
		if f.GetVerdict() != recoveryv1.Verdict_VERDICT_APPROVED {
			v.lines(warn.Render("    ! "), plain, Finding(f))
		}
	}
}
