package monitor

import (
	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/attention"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// tone is how something stands, and the name of its colour in the style sheet.
type tone string

const (
	waiting tone = "waiting"
	failing tone = "failing"
	working tone = "working"
	good    tone = "good"
	// poor has ended badly, and has nothing left to press.
	poor  tone = "poor"
	quiet tone = "quiet"
)

type badge struct {
	Label string
	Tone  tone
}

// needBadge names the reason for which the server says that a person is needed.
func needBadge(a *commonv1.Attention) badge {
	switch a.GetReason() {
	case attention.Failure:
		return badge{"Failed", failing}
	case attention.Environment:
		return badge{"Paused", waiting}
	case attention.Confirmation:
		return badge{"Fix to confirm", waiting}
	case attention.Question:
		return badge{"Question", waiting}
	}
	return badge{"Needs you", waiting} // The reason is a later server's.
}

// agentTroubles may come before the agent has taken its prompt, and yet are no fault of the launch.
var agentTroubles = map[commonv1.FailureCategory]string{
	apierr.AgentRateLimited:  "Usage limit",
	apierr.AgentNoCredit:     "No credit",
	apierr.AgentAuthRequired: "Needs a login",
	apierr.AgentOverloaded:   "Overloaded",
	apierr.ModelUnavailable:  "No such model",
	apierr.BudgetExceeded:    "Over budget",
}

func taskBadge(t *launchv1.Task) badge {
	switch state := t.GetState(); {
	case agentTroubles[view.OpenFailure(t).GetCategory()] != "":
		return badge{agentTroubles[view.OpenFailure(t).GetCategory()], failing}
	case view.OpenFailure(t).GetStage() == launchv1.Stage_STAGE_LAUNCH:
		return badge{"Launch failed", failing}
	case t.GetAttention().GetNeedsPerson():
		return needBadge(t.GetAttention())
	case t.GetStopping():
		return badge{"Stopping", working}
	case t.GetState() == launchv1.TaskState_TASK_STATE_WAITING, t.GetWait() != nil:
		return badge{"Waiting", quiet}
	case attention.InProgress(t):
		return badge{words(state), working}
	case attention.Offers(t, attention.WatchPullRequests):
		return badge{"Pull request", working}
	case view.AwaitsReply(t):
		return badge{"Asks you", waiting}
	case t.GetFollow().GetState() == launchv1.FollowState_FOLLOW_STATE_MERGED:
		return badge{"Merged", good}
	case attention.HadNothingToLand(t):
		return badge{"Nothing to land", quiet}
	case attention.HasLanded(t):
		return badge{"Landed", good}
	case state == launchv1.TaskState_TASK_STATE_COMPLETED:
		return badge{words(state), good}
	}
	return badge{words(t.GetState()), quiet}
}

// runOrSummary is what a run and its summary have in common.
type runOrSummary interface {
	attention.Subject
	GetState() recoveryv1.RunState
	GetUndone() bool
}

func runBadge(r runOrSummary) badge {
	if r.GetAttention().GetNeedsPerson() {
		return needBadge(r.GetAttention())
	}
	if r.GetUndone() {
		return badge{"Undone", quiet}
	}
	state := r.GetState()
	switch state {
	case recoveryv1.RunState_RUN_STATE_CREATED:
		return badge{"Starting", working}
	case recoveryv1.RunState_RUN_STATE_AWAITING_HUMAN_CONFIRM: // It needs nobody, so it has been cancelled.
		return badge{"Stopping", working}
	case recoveryv1.RunState_RUN_STATE_RE_RUNNING_GATE:
		return badge{"Checking", working}
	case recoveryv1.RunState_RUN_STATE_RECOVERED:
		return badge{words(state), good}
	case recoveryv1.RunState_RUN_STATE_RETRY_FAILED:
		return badge{"Not fixed", poor}
	case recoveryv1.RunState_RUN_STATE_ESCALATED:
		return badge{words(state), poor}
	case recoveryv1.RunState_RUN_STATE_CANCELLED:
		return badge{words(state), quiet}
	}
	return badge{words(state), working}
}
