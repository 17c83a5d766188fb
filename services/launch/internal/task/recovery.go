package task

import (
	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/apierr"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// ExpectRun records a run that was asked for during a turn, and waits for its end.
func (tx Tx) ExpectRun(turn int64, runID string) {
	t := tx.Task
	if !AtRest(t) && t.GetCurrentTurn() == turn && t.GetStage() != pb.Stage_STAGE_SYNC && t.GetState() != Recovering && t.GetState() != AwaitingConfirmation {
		t.RunId = runID
	}
}

// RunStarted records the run that deals with a red gate.
func (tx JobTx) RunStarted(runID string) {
	tx.Job.LastStep = StepStartRecovery
	tx.Task.RunId = runID
	tx.Enter(Recovering)
}

// RunRefused records that no run could be started for a red gate.
func (tx JobTx) RunRefused(refusal error) {
	tx.end(tx.unhealed("recovery refused to start: " + apierr.From(refusal).Message))
}

// RunUnaffordable records that the budget leaves nothing for a fixer.
func (tx JobTx) RunUnaffordable(cause error) { tx.end(cause) }

// RunCancelled records that the turn's run has been asked to end.
func (tx JobTx) RunCancelled() { tx.Job.GetTurn().RunCancelled = true }

// Mirror copies a run's events into the task's history, so that one stream
// tells the whole story.
func (tx Tx) Mirror(events []*recoveryv1.RunEvent) {
	for _, event := range events {
		entry := event.GetEntry()
		if entry == nil {
			tx.Append(&pb.TaskEvent{Kind: &pb.TaskEvent_Activity{Activity: event.GetActivity()}})
			tx.addFixerUsage(event.GetActivity().GetUsage())
			continue
		}
		tx.Append(&pb.TaskEvent{Kind: &pb.TaskEvent_Recovery{Recovery: entry}})
		if entry.GetTransition() == recoveryv1.Transition_TRANSITION_CONFIRMATION_REQUESTED {
			tx.Enter(AwaitingConfirmation)
		} else {
			tx.Enter(Recovering)
		}
	}
}

// RunEnded records what the run has made of the turn. states are those that a fix has left, if they are known.
func (tx JobTx) RunEnded(run *recoveryv1.Run, states ...*materializerv1.SourceState) {
	tx.Job.LastStep = StepFollowRecovery
	tx.setWait(nil)
	switch ending := run.GetEnding(); {
	case run.GetState() == recoveryv1.RunState_RUN_STATE_RECOVERED && IsResolving(tx.Job):
		tx.resolved(run)
	case run.GetState() == recoveryv1.RunState_RUN_STATE_RECOVERED:
		tx.gateHealed(states)
	case run.GetState() == recoveryv1.RunState_RUN_STATE_CANCELLED:
		tx.Job.Ending = &pb.JobEnding{Outcome: cancelled}
	case ending.GetFault() != nil && !IsResolving(tx.Job):
		// A fixer that needs a login, say, is the thing to tell the user about.
		tx.end(apierr.FromFault(ending.GetFault()))
	default:
		tx.end(tx.unhealed(ending.GetReason()))
	}
}

func (tx JobTx) gateHealed(states []*materializerv1.SourceState) {
	tx.Task.PassedTrees = treesOf(states)
	if IsLanding(tx.Job) {
		SyncOf(tx.Job).HasFix = true
		tx.goRound("") // The fix is yet to be committed.
	}
}

// RunLost records that the recovery service no longer knows the turn's run. Nobody else
// is left to end the run's work and its freeze, so the task owes that to the host.
func (tx JobTx) RunLost() {
	t := tx.Task
	tx.Job.LastStep = StepFollowRecovery
	tx.end(tx.unhealed("the recovery service has lost its run " + ids.Short(t.GetRunId()) +
		", so whether a fix was applied cannot be told; look at the task's diff, and retry"))
	tx.oweHold()
	tx.Job.Hold = &pb.Hold{Name: t.GetRunId()}
	t.RunId, t.WaitingForEnvironment = "", false
}

// unhealed is the failure of a turn whose run has come to nothing.
func (tx JobTx) unhealed(why string) error {
	if IsResolving(tx.Job) {
		return unresolved(tx.Task, tx.Job, why)
	}
	if IsForChecks(tx.Job) {
		return apierr.Fault(apierr.ChecksFailed, nil, "the pull request's checks are red: %s", why)
	}
	return apierr.Fault(apierr.GateFailed, nil, "the gate is red: %s", why)
}

// Policy returns how a turn's run is to work. A task with no gate has its agent for a conflict.
func Policy(t *pb.Task, job *pb.Job) *recoveryv1.Policy {
	policy := proto.CloneOf(t.GetSpec().GetRecovery())
	if policy == nil {
		policy = &recoveryv1.Policy{Fixer: agentAsFixer(t.GetSpec()), KeepGoing: t.GetSpec().GetKeepGoing()}
	}
	policy.AutoConfirm = policy.GetAutoConfirm() || SyncOf(job).GetAsked().GetAutoConfirm()
	policy.AutoConfirm = policy.GetAutoConfirm() || IsFollowed(t) && t.GetFollow().GetAsked().GetAutoConfirm()
	// Leave to edit tests is no leave to drop a side.
	policy.AllowTestEdits = policy.GetAllowTestEdits() && !IsResolving(job)
	return policy
}

func agentAsFixer(spec *pb.TaskSpec) *recoveryv1.Worker {
	return &recoveryv1.Worker{Kind: &recoveryv1.Worker_Agent{
		Agent: &recoveryv1.AgentWorker{Agent: spec.GetAgent(), Permissions: spec.GetPermissions()},
	}}
}
