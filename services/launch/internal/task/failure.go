package task

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// Short names for the contract's actions.
const (
	RetryDefault   = pb.RecoveryAction_RECOVERY_ACTION_RETRY_DEFAULT
	PickBaseBranch = pb.RecoveryAction_RECOVERY_ACTION_PICK_BASE_BRANCH
	RetryRuntime   = pb.RecoveryAction_RECOVERY_ACTION_RETRY_RUNTIME
	Retry          = pb.RecoveryAction_RECOVERY_ACTION_RETRY
	MarkReviewDone = pb.RecoveryAction_RECOVERY_ACTION_MARK_REVIEW_DONE
)

const maxActions = 3

// AllEnded reports whether there are pull requests, and each is known to be merged or closed.
func AllEnded(prs []*materializerv1.PullRequest) bool {
	return len(prs) > 0 && !slices.ContainsFunc(prs, func(pr *materializerv1.PullRequest) bool {
		return pr.GetState() != materializerv1.PullRequestState_PULL_REQUEST_STATE_MERGED && pr.GetState() != materializerv1.PullRequestState_PULL_REQUEST_STATE_CLOSED
	})
}

// ReviewIsOver is the one rule for MarkReviewDone, both to offer it and to take it.
func ReviewIsOver(t *pb.Task, prs []*materializerv1.PullRequest) bool {
	return t.GetSpec().GetTerminalStep() != "" && AllEnded(prs)
}

// Row returns the one source that has an id, or nil if none has, or several.
func Row(t *pb.Task, id string) *materializerv1.Source {
	rows := slices.DeleteFunc(slices.Clone(t.GetSources()), func(s *materializerv1.Source) bool { return id == "" || s.GetId() != id })
	if len(rows) != 1 {
		return nil
	}
	return rows[0]
}

// actions returns only what can work, at once or when the cause has been mended.
func actions(t *pb.Task, fault *commonv1.Fault, reviewIsOver bool) []pb.RecoveryAction {
	var rebase, all []pb.RecoveryAction
	if row := Row(t, fault.GetSourceId()); row != nil && row.GetCheckout() == nil && row.GetMode() != materializerv1.SourceMode_SOURCE_MODE_LOCAL {
		if fault.GetHasDefaultBranch() {
			rebase = append(rebase, RetryDefault)
		}
		if fault.GetHasBranches() {
			rebase = append(rebase, PickBaseBranch)
		}
	}
	switch fault.GetCategory() {
	case apierr.BaseBranchMissing, apierr.DefaultUnresolved:
		all = slices.Concat(rebase, []pb.RecoveryAction{Retry})
	case apierr.NPMResolution, apierr.RuntimePolicy, apierr.RuntimeStartup:
		all = []pb.RecoveryAction{RetryRuntime}
	case apierr.ModelUnavailable: // An update that changes the model adds a retry.
	case apierr.ReplyBlocked:
		// A retry would ask the agent to go on with a prompt that was taken from it.
		// If it was a fixer that was blocked, a retry begins at the gate, and can work.
		if t.GetStage() != pb.Stage_STAGE_TURN {
			all = []pb.RecoveryAction{Retry}
		}
	default:
		all = slices.Concat([]pb.RecoveryAction{Retry}, rebase)
	}
	switch {
	case !reviewIsOver:
		return all
	case fault.GetCategory() == apierr.PRAlreadyClosed:
		return slices.Insert(all, 0, MarkReviewDone)
	}
	return append(all[:min(len(all), maxActions-1)], MarkReviewDone)
}

// fail stores a failure as the newest, and publishes it.
func (tx Tx) fail(fault *commonv1.Fault, stamp string, reviewIsOver bool, now time.Time) {
	t := tx.Task
	t.ActiveError = &pb.TaskFailure{
		Category: fault.GetCategory(), Message: fault.GetMessage(), Details: fault.GetDetails(), Runtime: fault.GetRuntime(),
		OccurredAt: timestamppb.New(now), Stamp: stamp, Stage: t.GetStage(), RecoveryActions: actions(t, fault, reviewIsOver),
		TaskRepositoryId: Row(t, fault.GetSourceId()).GetId(), SessionId: t.GetSession().GetId(), ResetsAt: fault.GetResetsAt(),
	}
	tx.Append(&pb.TaskEvent{Kind: &pb.TaskEvent_Failure{Failure: t.GetActiveError()}})
}

// Block records that an automatic launch did not start. The task stays as it is,
// and the same pull requests in the same states change nothing a second time.
func (tx Tx) Block(prs []*materializerv1.PullRequest, now time.Time) {
	var facts []string
	for _, pr := range prs {
		facts = append(facts, pr.GetUrl()+" is "+enum.Name(pr.GetState()))
	}
	slices.Sort(facts)
	said := strings.Join(slices.Compact(facts), ", and ")
	if stamp := fmt.Sprintf("%.8x", sha256.Sum256([]byte(said))); stamp != tx.Task.GetActiveError().GetStamp() {
		fault := apierr.FaultOf(apierr.Fault(apierr.PRAlreadyClosed, nil, "the automatic launch did not start, because %s", said))
		tx.fail(fault, stamp, ReviewIsOver(tx.Task, prs), now)
	}
}

// CheckAction refuses a request that is not about the task's active error as it is now.
func CheckAction(t *pb.Task, req *pb.RecoverTaskRequest) error {
	failure, id := t.GetActiveError(), ids.Short(t.GetId())
	var offered []string
	for _, action := range failure.GetRecoveryActions() {
		offered = append(offered, enum.Name(action))
	}
	switch {
	case CutsWaitShort(t, req):
		return checkBudget(t, req.GetBudgetUsd())
	case req.GetStamp() == "":
		return apierr.Invalid("give the stamp of the failure that you have seen")
	case req.GetStamp() != failure.GetStamp():
		return apierr.New(apierr.Stale, "that failure is no longer the one that task %s has; look at the task again", id)
	case req.GetSessionId() != "" && req.GetSessionId() != failure.GetSessionId(),
		req.GetTaskRepositoryId() != "" && req.GetTaskRepositoryId() != failure.GetTaskRepositoryId():
		return apierr.New(apierr.NotFound, "the failure of task %s is not about that session or source; look at the task again", id)
	case !AtRest(t):
		return apierr.New(apierr.WrongState, "task %s is %s already; watch it", id, enum.Name(t.GetState()))
	case !slices.Contains(failure.GetRecoveryActions(), req.GetAction()):
		return apierr.New(apierr.WrongState, "%s cannot mend this failure; its actions are: %s", enum.Name(req.GetAction()), cmp.Or(strings.Join(offered, ", "), "none"))
	case (req.GetAction() == PickBaseBranch) != (req.GetBase() != ""):
		return apierr.Invalid("pick_base_branch takes a base, and no other action does")
	case (req.GetAction() == PickBaseBranch || req.GetAction() == RetryDefault) && Row(t, failure.GetTaskRepositoryId()) == nil:
		return apierr.New(apierr.NotFound, "the source that failed is no longer the task's; retry")
	}
	return cmp.Or(checkBudget(t, req.GetBudgetUsd()), checkNotRemoved(t))
}

// CutsWaitShort reports whether a request is to try now, for a task that would try by itself later.
func CutsWaitShort(t *pb.Task, req *pb.RecoverTaskRequest) bool {
	isCurrent := req.GetStamp() == "" || req.GetStamp() == t.GetActiveError().GetStamp()
	return t.GetWait() != nil && req.GetAction() == Retry && isCurrent && !t.GetStopping()
}

func (tx Tx) action(action pb.RecoveryAction, base string) *pb.ActionTaken {
	failure := tx.Task.GetActiveError()
	return &pb.ActionTaken{Action: action, Stamp: failure.GetStamp(), Stage: failure.GetStage(), Base: base}
}

func (tx Tx) act(action pb.RecoveryAction, base string) int64 {
	return tx.Append(&pb.TaskEvent{Kind: &pb.TaskEvent_Action{Action: tx.action(action, base)}})
}

// Relaunch begins a turn that goes on from the failure, which stays until the
// launch gets past it. A base is written to the one row that was to blame.
func (tx Tx) Relaunch(action pb.RecoveryAction, base string) {
	if base != "" {
		Row(tx.Task, tx.Task.GetActiveError().GetTaskRepositoryId()).Base = base
	}
	job := newTurn(tx.act(action, base), pb.JobOrigin_JOB_ORIGIN_RETRY)
	if tx.Task.GetActiveError().GetStage() == pb.Stage_STAGE_SYNC {
		tx.beginSync(job, tx.Task.GetLastSync())
		return
	}
	tx.resumeWith(job)
}

// FailAgain replaces the failure with what an action met before it could relaunch.
func (tx Tx) FailAgain(fault *commonv1.Fault, now time.Time) {
	old := tx.Task.GetActiveError()
	fault.SourceId = old.GetTaskRepositoryId()
	tx.fail(fault, ids.New(), slices.Contains(old.GetRecoveryActions(), MarkReviewDone), now)
}

// MarkReviewDone completes the task without launching.
func (tx Tx) MarkReviewDone() {
	tx.act(MarkReviewDone, "")
	tx.Task.Step, tx.Task.ActiveError, tx.Task.HeldTurns = tx.Task.GetSpec().GetTerminalStep(), nil, nil
	tx.forgetUnsent()
	tx.Enter(Completed)
}

// Dismiss has a failure that a person has seen no longer count as needing one.
func (tx Tx) Dismiss(stamp string) error {
	if stamp == "" || stamp != tx.Task.GetActiveError().GetStamp() {
		return apierr.New(apierr.Stale, "that failure is not the one that task %s has; look at the task again", ids.Short(tx.Task.GetId()))
	}
	tx.Task.DismissedStamp = stamp
	return nil
}
