// Package attention reads the contract's Attention: whether a task or a run needs a
// person, and what they can do. Only the service that owns the record decides that.
package attention

import (
	"slices"

	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// Short names for the contract's reasons.
const (
	Failure      = commonv1.AttentionReason_ATTENTION_REASON_FAILURE
	Environment  = commonv1.AttentionReason_ATTENTION_REASON_ENVIRONMENT
	Confirmation = commonv1.AttentionReason_ATTENTION_REASON_CONFIRMATION
	Question     = commonv1.AttentionReason_ATTENTION_REASON_QUESTION
	PullRequest  = commonv1.AttentionReason_ATTENTION_REASON_PULL_REQUEST
)

// Short names for the contract's actions.
const (
	Watch             = commonv1.Action_ACTION_WATCH
	SupplyEnvironment = commonv1.Action_ACTION_SUPPLY_ENVIRONMENT
	Answer            = commonv1.Action_ACTION_ANSWER
	Recover           = commonv1.Action_ACTION_RECOVER
	Prompt            = commonv1.Action_ACTION_PROMPT
	Stop              = commonv1.Action_ACTION_STOP
	DropHeldPrompts   = commonv1.Action_ACTION_DROP_HELD_PROMPTS
	Diff              = commonv1.Action_ACTION_DIFF
	Commit            = commonv1.Action_ACTION_COMMIT
	Push              = commonv1.Action_ACTION_PUSH
	Pull              = commonv1.Action_ACTION_PULL
	Remove            = commonv1.Action_ACTION_REMOVE
	ShowRun           = commonv1.Action_ACTION_SHOW_RUN
	Confirm           = commonv1.Action_ACTION_CONFIRM
	Reject            = commonv1.Action_ACTION_REJECT
	CancelRun         = commonv1.Action_ACTION_CANCEL_RUN
	Undo              = commonv1.Action_ACTION_UNDO
	Rewind            = commonv1.Action_ACTION_REWIND
	Restore           = commonv1.Action_ACTION_RESTORE
	TryNow            = commonv1.Action_ACTION_TRY_NOW
	Sync              = commonv1.Action_ACTION_SYNC
	Land              = commonv1.Action_ACTION_LAND
	Dismiss           = commonv1.Action_ACTION_DISMISS
	Set               = commonv1.Action_ACTION_SET
	Follow            = commonv1.Action_ACTION_FOLLOW
	WatchPullRequests = commonv1.Action_ACTION_WATCH_PULL_REQUESTS
)

// Subject is a task, a run or a run's summary.
type Subject interface {
	GetAttention() *commonv1.Attention
}

// Offers reports whether an action is open.
func Offers(s Subject, action commonv1.Action) bool {
	return slices.Contains(s.GetAttention().GetOpenActions(), action)
}

// InProgress reports whether there is work that has not ended, even if it waits for a person.
func InProgress(s Subject) bool { return Offers(s, Watch) }

// ErrOldServer is for a record that came with no attention. To read that as "nobody is
// needed" would leave a question or a fix waiting unseen.
var ErrOldServer = apierr.New(apierr.WrongState,
	"the server is an older release, and does not say when work needs you; "+
		"upgrade it (`recoup daemon stop`, if it is your daemon), or use the recoup of its release")

// Check returns ErrOldServer if the server sent no attention.
func Check(s Subject) error {
	if s.GetAttention() == nil {
		return ErrOldServer
	}
	return nil
}

// New returns an attention that needs nobody, with the actions that isOpen marks. It
// suggests those of wanted that are open, so nothing is suggested that cannot work.
func New(isOpen map[commonv1.Action]bool, wanted []commonv1.Action) *commonv1.Attention {
	a := new(commonv1.Attention)
	for action, open := range isOpen {
		if open {
			a.OpenActions = append(a.OpenActions, action)
		}
	}
	slices.Sort(a.GetOpenActions())
	for _, action := range wanted {
		if isOpen[action] {
			a.SuggestedActions = append(a.SuggestedActions, action)
		}
	}
	return a
}

// Need marks an attention as needing a person.
func Need(a *commonv1.Attention, reason commonv1.AttentionReason, message string) {
	a.NeedsPerson = true
	a.Reason = reason
	a.Message = message
}

// The sentences for the reasons that tasks and runs share.
const (
	EnvironmentMessage  = "A restart lost the environment, and the work waits for it."
	ConfirmationMessage = "The gate is red, and a reviewed fix is ready."
	ChecksMessage       = "The pull request's checks are red, and a reviewed fix is ready."
	ResolutionMessage   = "The work conflicts with its base, and a reviewed resolution is ready."
)
