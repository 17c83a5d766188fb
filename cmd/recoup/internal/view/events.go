package view

import (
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
func (v *View) TaskEvent(t *launchv1.Task, e *launchv1.TaskEvent) {
	switch kind := e.GetKind().(type) {
	case *launchv1.TaskEvent_Prompt:
		if v.OmitsPrompts {
			return
		}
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
		v.lastActivity = time.Now()
		if kind.State != launchv1.TaskState_TASK_STATE_RUNNING && kind.State != launchv1.TaskState_TASK_STATE_AWAITING_ANSWER {
			v.Settle()
		}
		if kind.State == launchv1.TaskState_TASK_STATE_CHECKING {
			v.gateHeading(t, e)
		}
	case *launchv1.TaskEvent_Activity:
		v.Activity(kind.Activity)
	case *launchv1.TaskEvent_GateResult:
		r := kind.GateResult
		v.Checkf(commands.Passed(r), "The gate %s (%v).", commands.Ending(r), r.GetDuration().AsDuration().Round(time.Millisecond))
	case *launchv1.TaskEvent_Sync:
		v.Settle()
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

// gateHeading names the gate only if that has not been changed since.
func (v *View) gateHeading(t *launchv1.Task, e *launchv1.TaskEvent) {
	if last := t.GetLastTurnOfEarlierGate(); last != 0 && e.GetCurrentTurn() <= last {
		v.Headingf("Gate, as it was then")
	} else {
		v.Headingf("Gate: %s", commands.Redacted(t.GetSpec().GetGate(), os.Environ()))
	}
}

// automaticRetry also shows the failure, which for any other retry the summary has done.
func (v *View) automaticRetry(action *launchv1.ActionTaken) {
	v.Settle()
	if v.failure.GetStamp() == action.GetStamp() {
		v.Checkf(false, "Failed (%s): %s", enum.Name(v.failure.GetCategory()), v.failure.GetMessage())
		v.tail(v.failure.GetDetails(), 5)
	}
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
	if a.GetThought() == "" || v.doing == "" {
		v.doing, v.lastActivity = "", time.Now()
	}
	switch kind := a.GetKind().(type) {
	case *commonv1.Activity_Thought:
		v.think(kind.Thought)
	case *commonv1.Activity_Plan:
		v.showPlan(kind.Plan)
	case *commonv1.Activity_Note:
		v.note(kind.Note)
	case *commonv1.Activity_Output:
		v.commandOutput(kind.Output)
	case *commonv1.Activity_Message:
		v.stream(kind.Message)
	case *commonv1.Activity_ToolCall:
		v.toolCall(kind.ToolCall)
	case *commonv1.Activity_Question:
		if !v.LeavesQuestions {
			v.Question(kind.Question)
		}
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

// note lets a warning stand out from the progress around it.
func (v *View) note(text string) {
	if strings.HasPrefix(text, "Warning: ") {
		v.lines("", warn, text)
	} else {
		v.Notef("%s", text)
	}
}

// phaseWords are a run's phases as its user would name them.
var phaseWords = map[recoveryv1.Phase]string{
	recoveryv1.Phase_PHASE_FAILURE_CLASSIFIED: "problem",
	recoveryv1.Phase_PHASE_FREEZE:             "lock",
	recoveryv1.Phase_PHASE_SNAPSHOT:           "prepare",
	recoveryv1.Phase_PHASE_FIX_PROPOSAL:       "fix",
	recoveryv1.Phase_PHASE_REVIEW:             "review",
	recoveryv1.Phase_PHASE_APPLY:              "apply",
	recoveryv1.Phase_PHASE_THAW:               "unlock",
	recoveryv1.Phase_PHASE_RESUME:             "result",
}

func (v *View) entry(e *recoveryv1.LedgerEntry) {
	v.Settle() // The next agent may use the same ids.
	v.lastActivity = time.Now()
	if e.GetTransition() == recoveryv1.Transition_TRANSITION_CLASSIFIED {
		v.Headingf("Recovery %.8s", e.GetRunId())
	}
	label := fmt.Sprintf("  %-9s", phaseWords[e.GetPhase()])
	if v.NamesPhases && e.GetPhase() != recoveryv1.Phase_PHASE_UNSPECIFIED {
		label = fmt.Sprintf("  %-20s", enum.Name(e.GetPhase()))
	}
	v.lines(accent.Render(label), plain, e.GetMessage())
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
