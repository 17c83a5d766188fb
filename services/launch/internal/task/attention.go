package task

import (
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/attention"
	"github.com/recoup/recoup/internal/model/sources"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// Attention says whether a task needs a person, why, and which actions are open.
func Attention(t *pb.Task) *commonv1.Attention {
	if t.GetRemoved() {
		return attention.New(map[commonv1.Action]bool{attention.Restore: t.GetRestorableUntil() != nil}, []commonv1.Action{attention.Restore})
	}
	open := openActions(t)
	a := attention.New(open, likelyActions(t, open))
	switch failure := t.GetActiveError(); {
	// A failure stays on the task while it is retried, and needs nobody then.
	case failure != nil && AtRest(t) && !isLeftAsItIs(t):
		attention.Need(a, attention.Failure, "The task cannot go on: "+failure.GetMessage())
	case t.GetStopping():
		// Whatever it waited for ends with the turn.
	case open[attention.SupplyEnvironment]:
		attention.Need(a, attention.Environment, attention.EnvironmentMessage)
	case open[attention.Confirm] && IsResolving(FindJob(t, t.GetCurrentTurn())):
		attention.Need(a, attention.Confirmation, attention.ResolutionMessage)
	case open[attention.Confirm] && IsForChecks(FindJob(t, t.GetCurrentTurn())):
		attention.Need(a, attention.Confirmation, attention.ChecksMessage)
	case open[attention.Confirm]:
		attention.Need(a, attention.Confirmation, attention.ConfirmationMessage)
	case open[attention.Answer]:
		attention.Need(a, attention.Question, "The agent waits for an answer.")
	case t.GetFollow().GetState() == gaveUp && AtRest(t):
		attention.Need(a, attention.PullRequest, FollowEnding(t.GetFollow()))
	}
	return a
}

// isLeftAsItIs reports whether a person has seen a task's failure, and has dismissed it or stopped its retry.
func isLeftAsItIs(t *pb.Task) bool {
	failure := t.GetActiveError()
	isStopped := t.GetState() == Cancelled && failure.GetCategory() != apierr.PRAlreadyClosed
	return isStopped || t.GetDismissedStamp() != "" && t.GetDismissedStamp() == failure.GetStamp()
}

func openActions(t *pb.Task) map[commonv1.Action]bool {
	atRest, free := AtRest(t), isFree(t)
	goingOn := !atRest && !t.GetStopping()
	fixWaits := goingOn && t.GetState() == AwaitingConfirmation
	hasWorktree := HasWorktree(t)
	return map[commonv1.Action]bool{
		attention.Watch:             !atRest,
		attention.SupplyEnvironment: t.GetWaitingForEnvironment(),
		attention.Answer:            goingOn && len(t.GetQuestions()) > 0,
		attention.Recover:           atRest && len(t.GetActiveError().GetRecoveryActions()) > 0,
		attention.Prompt:            len(t.GetPendingTurns())+len(t.GetHeldTurns()) < maxPendingTurns,
		attention.Stop:              goingOn || atRest && IsBusy(t),
		attention.DropHeldPrompts:   atRest && len(t.GetHeldTurns()) > 0,
		attention.Diff:              t.GetWorkspacePath() != "",
		attention.Commit:            free && hasWorktree,
		attention.Push:              free && slices.ContainsFunc(t.GetSources(), isPushable),
		attention.Follow:            free && slices.ContainsFunc(t.GetSources(), isPushable) && !IsFollowed(t),
		attention.WatchPullRequests: atRest && FollowsUnaided(t),
		attention.Pull:              hasWorktree && IsRemote(t),
		attention.Remove:            free,
		attention.Dismiss:           atRest && t.GetActiveError() != nil && !isLeftAsItIs(t),
		attention.Set:               true,
		attention.TryNow:            goingOn && t.GetWait() != nil,
		attention.Rewind:            free && hasWorktree && t.GetTurnNumber() > 0,
		attention.Sync:              atRest && CheckSync(t, nil) == nil,
		attention.Land:              atRest && !attention.IsAllLanded(t) && CheckSync(t, &pb.Sync{Land: new(pb.Land)}) == nil,
		attention.Restore:           len(t.GetDetachedSources()) > 0,
		attention.ShowRun:           t.GetRunId() != "",
		attention.Confirm:           fixWaits,
		attention.Reject:            fixWaits,
		attention.CancelRun:         fixWaits,
	}
}

// likelyActions returns what a person would want next. Those that are not open are dropped later.
func likelyActions(t *pb.Task, open map[commonv1.Action]bool) []commonv1.Action {
	switch {
	case open[attention.Answer]:
		return []commonv1.Action{attention.Answer, attention.Watch}
	case open[attention.Confirm]:
		return []commonv1.Action{attention.ShowRun, attention.Confirm, attention.Reject, attention.CancelRun}
	case !AtRest(t):
		return []commonv1.Action{attention.Watch, attention.TryNow, attention.Stop}
	}

	failure := t.GetActiveError()
	likely := []commonv1.Action{attention.SupplyEnvironment, attention.Recover, attention.DropHeldPrompts}
	if category := failure.GetCategory(); category == apierr.ModelUnavailable || category == apierr.ToolMissing && failure.GetStage() == pb.Stage_STAGE_GATE {
		likely = slices.Insert(likely, 1, attention.Set)
	}
	if t.GetDiscard() != nil {
		likely = append(likely, attention.Rewind)
	}
	switch {
	case failure.GetStage() == pb.Stage_STAGE_LAUNCH || t.GetWorkspacePath() == "":
		return append(likely, attention.Remove)
	case failure == nil && IsFollowed(t):
		return append(likely, attention.WatchPullRequests, attention.Prompt, attention.Stop)
	case failure == nil && (t.GetFollow().GetState() == gaveUp || t.GetFollow().GetState() == stopped):
		return append(likely, attention.Diff, attention.Prompt, attention.Follow)
	case failure == nil && (attention.IsAllLanded(t) || t.GetFollow().GetState() == merged):
		return append(likely, attention.Remove, attention.Prompt)
	case failure.GetCategory() == apierr.BaseRed && failure.GetStage() != pb.Stage_STAGE_SYNC:
		return append(likely, attention.Sync, attention.Diff, attention.Prompt)
	case failure != nil && t.GetRunId() != "":
		return append(likely, attention.Diff, attention.Prompt, attention.ShowRun)
	case failure != nil || t.GetSpec().GetPublish():
		return append(likely, attention.Diff, attention.Prompt, attention.Pull)
	}
	return append(likely, likelyForWork(t)...)
}

// likelyForWork goes by where a finished task's work was last found to be.
func likelyForWork(t *pb.Task) []commonv1.Action {
	comparisons := t.GetPosition().GetComparisons()
	hasChanges := func(c *materializerv1.Comparison) bool { return len(c.GetChangedFiles()) > 0 }
	hasUncommitted := func(c *materializerv1.Comparison) bool { return !c.GetAllCommitted() }
	switch {
	case t.GetPosition().GetProblem() != "":
		return []commonv1.Action{attention.Diff, attention.Sync, attention.Prompt}
	case len(comparisons) == 0:
	case !slices.ContainsFunc(comparisons, hasChanges) && t.GetReplyAsks():
		return []commonv1.Action{attention.Prompt}
	case !slices.ContainsFunc(comparisons, hasChanges):
		return []commonv1.Action{attention.Remove, attention.Prompt}
	case !slices.ContainsFunc(comparisons, hasUncommitted):
		return []commonv1.Action{attention.Diff, attention.Prompt, attention.Pull, attention.Land, attention.Push}
	}
	return []commonv1.Action{attention.Diff, attention.Prompt, attention.Pull, attention.Commit, attention.Land}
}

func isWorktree(s *materializerv1.Source) bool { return !sources.IsLink(s) && s.GetCheckout() != nil }

func isPushable(s *materializerv1.Source) bool {
	return isWorktree(s) && s.GetCheckout().GetRemote() != ""
}

// IsRemote reports whether a task runs on an SSH or Docker host.
// The work on a pool's host is pushed, and not pulled.
func IsRemote(t *pb.Task) bool {
	host := t.GetSpec().GetHost()
	return host != hostclient.Local && !strings.HasPrefix(host, hostclient.PoolPrefix)
}
