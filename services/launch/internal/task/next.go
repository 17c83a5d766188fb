package task

import (
	"slices"
	"time"

	"github.com/recoup/recoup/internal/control/plan"
	"github.com/recoup/recoup/internal/model/commands"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
)

// Short names for the contract's steps.
const (
	noStep             = pb.JobStep_JOB_STEP_UNSPECIFIED
	StepTidy           = pb.JobStep_JOB_STEP_TIDY
	StepHold           = pb.JobStep_JOB_STEP_HOLD
	StepLease          = pb.JobStep_JOB_STEP_LEASE
	StepAwaitLease     = pb.JobStep_JOB_STEP_AWAIT_LEASE
	StepRelease        = pb.JobStep_JOB_STEP_RELEASE
	StepFinish         = pb.JobStep_JOB_STEP_FINISH
	StepMaterialize    = pb.JobStep_JOB_STEP_MATERIALIZE
	StepOpenSession    = pb.JobStep_JOB_STEP_OPEN_SESSION
	StepTurn           = pb.JobStep_JOB_STEP_TURN
	StepAwaitAnswer    = pb.JobStep_JOB_STEP_AWAIT_ANSWER
	StepInspect        = pb.JobStep_JOB_STEP_INSPECT
	StepGate           = pb.JobStep_JOB_STEP_GATE
	StepStartRecovery  = pb.JobStep_JOB_STEP_START_RECOVERY
	StepFollowRecovery = pb.JobStep_JOB_STEP_FOLLOW_RECOVERY
	StepCancelRecovery = pb.JobStep_JOB_STEP_CANCEL_RECOVERY
	StepWake           = pb.JobStep_JOB_STEP_WAKE
	StepPublish        = pb.JobStep_JOB_STEP_PUBLISH
	StepStage          = pb.JobStep_JOB_STEP_STAGE
	StepAdopt          = pb.JobStep_JOB_STEP_ADOPT
	StepCheckRemoval   = pb.JobStep_JOB_STEP_CHECK_REMOVAL
	StepRemove         = pb.JobStep_JOB_STEP_REMOVE
	StepCheckpoint     = pb.JobStep_JOB_STEP_CHECKPOINT
	StepRefill         = pb.JobStep_JOB_STEP_REFILL
	StepRewind         = pb.JobStep_JOB_STEP_REWIND
	StepPlanSync       = pb.JobStep_JOB_STEP_PLAN_SYNC
	StepCopyConflict   = pb.JobStep_JOB_STEP_COPY_CONFLICT
	StepApplySync      = pb.JobStep_JOB_STEP_APPLY_SYNC
	StepAwaitLine      = pb.JobStep_JOB_STEP_AWAIT_LINE
	StepLand           = pb.JobStep_JOB_STEP_LAND
	StepAwaitTasks     = pb.JobStep_JOB_STEP_AWAIT_TASKS
	StepBaseGate       = pb.JobStep_JOB_STEP_BASE_GATE
	StepPoll           = pb.JobStep_JOB_STEP_POLL
	StepRerunChecks    = pb.JobStep_JOB_STEP_RERUN_CHECKS
	StepReply          = pb.JobStep_JOB_STEP_REPLY
	StepCommit         = pb.JobStep_JOB_STEP_COMMIT
)

// Plan is what a job calls for.
type Plan = plan.Plan[pb.JobStep]

// Next returns what one of a task's jobs calls for now. It alone knows the order of steps.
func Next(t *pb.Task, jobID int64, now time.Time) Plan {
	job := FindJob(t, jobID)
	if job == nil {
		return Plan{Kind: plan.Done}
	}
	work := nextWork(t, job)
	switch {
	case work == noStep, job.GetEnding() != nil, job.GetStopping() && canStopBefore(t, work):
		return plan.Step(nextToEnd(t, job))
	case waitsInQueue(t, job), waitsForRoot(t, job), now.Before(job.GetNotBefore().AsTime()):
		return Plan{Kind: plan.Wait}
	case isWaitingTurn(t, job) && t.GetWait() != nil:
		return plan.Step(StepWake)
	}
	return prepareFor(work, t, job)
}

// nextWork returns the next step of the work itself, or noStep once that is done.
func nextWork(t *pb.Task, job *pb.Job) pb.JobStep {
	last := job.GetLastStep()
	if last == StepMaterialize && len(ToRefill(t)) > 0 {
		return StepRefill
	}
	switch kind := job.GetKind().(type) {
	case *pb.Job_Turn:
		if kind.Turn.GetSync() != nil {
			return nextOfSync(t, job)
		}
		if IsForChecks(job) && last == StepOpenSession {
			return StepStartRecovery
		}
		return nextOfTurn(t, last)
	case *pb.Job_Attach:
		if last == StepStage && len(kind.Attach.GetStaged()) == 0 {
			return noStep // The task had them all already.
		}
		return stepAfter(last, StepStage, StepAdopt)
	case *pb.Job_Detach, *pb.Job_Remove:
		if job.GetRemove().GetPurge() {
			return stepAfter(last, StepCheckRemoval, StepRemove)
		}
		return stepAfter(last, StepCheckRemoval, StepCheckpoint, StepRemove)
	case *pb.Job_Publish:
		if kind.Publish.GetPublication().GetCommitMessage() == "" {
			return stepAfter(last, StepPublish) // A push changes no worktree.
		}
		return stepAfter(last, StepCheckpoint, StepPublish)
	case *pb.Job_Rewind:
		return stepAfter(last, StepMaterialize, StepRewind)
	case *pb.Job_Follow:
		return nextOfFollow(t)
	case *pb.Job_Tidy:
		if len(t.GetOwed()) > 0 {
			return StepTidy
		}
	}
	return noStep
}

// stepAfter returns the step that follows last in an order, or the first if none has been done.
func stepAfter(last pb.JobStep, order ...pb.JobStep) pb.JobStep {
	if next := slices.Index(order, last) + 1; next < len(order) {
		return order[next]
	}
	return noStep
}

func nextOfTurn(t *pb.Task, last pb.JobStep) pb.JobStep {
	switch {
	case last == noStep && awaitsTasks(t):
		return StepAwaitTasks
	case last == noStep:
		return StepMaterialize
	case last == StepMaterialize:
		return StepOpenSession
	case last == StepOpenSession && t.GetStage() != pb.Stage_STAGE_TURN:
		return StepInspect // A retry of the gate has nothing to say to the agent.
	case last == StepOpenSession && len(t.GetQuestions()) > 0:
		return StepAwaitAnswer
	case last == StepOpenSession:
		return StepTurn
	case last == StepTurn:
		return StepInspect
	case last == StepInspect && t.GetSpec().GetGate() != nil:
		return StepGate
	case nextOfRedGate(t, last) != noStep:
		return nextOfRedGate(t, last)
	case last == StepCommit, last == StepPublish:
	case IsFollowed(t):
		return StepCommit
	case t.GetSpec().GetPublish():
		return stepAfter(last, StepCheckpoint, StepPublish)
	}
	return noStep
}

// nextOfRedGate returns the next step that deals with a red gate, or noStep if there is none to deal with.
func nextOfRedGate(t *pb.Task, last pb.JobStep) pb.JobStep {
	isRed := last == StepGate && !commands.Passed(t.GetGateResult())
	switch {
	case isRed && looksAtBase(t):
		return StepBaseGate
	case isRed, last == StepBaseGate && !t.GetRedBaseAccepted():
		return StepStartRecovery
	case last == StepStartRecovery:
		return StepFollowRecovery
	}
	return noStep
}

// nextOfSync has a landing wait for its turn before any step that goes by its target's tip.
func nextOfSync(t *pb.Task, job *pb.Job) pb.JobStep {
	sync, next := SyncOf(job), nextOfRound(t, job)
	goesByTip := next == StepPlanSync && len(sync.GetResolutions()) == 0 || next == StepGate || next == StepLand
	if IsLanding(job) && (goesByTip && !sync.GetIsAtFront() || isFarBack(job)) {
		return StepAwaitLine
	}
	return next
}

func nextOfRound(t *pb.Task, job *pb.Job) pb.JobStep {
	last, plans := job.GetLastStep(), SyncOf(job).GetPlans()
	isSynced := last == StepPlanSync || last == StepApplySync
	isInVain := IsLanding(job) && !slices.ContainsFunc(plans, hasSomethingNew)
	switch {
	case last == noStep:
		return StepMaterialize
	case last == StepMaterialize:
		return StepCheckpoint
	case last == StepCheckpoint && IsLanding(job):
		return StepPublish
	case last == StepCheckpoint, last == StepPublish, len(SyncOf(job).GetResolutions()) > 0:
		return StepPlanSync
	case last == StepPlanSync && slices.ContainsFunc(plans, hasConflicts):
		return StepCopyConflict
	case last == StepCopyConflict:
		return StepStartRecovery
	case last == StepPlanSync && slices.ContainsFunc(plans, ChangesWorktree):
		return StepApplySync
	case isSynced && t.GetSpec().GetGate() != nil && !hasPassed(t) && !isInVain:
		return StepGate
	case nextOfRedGate(t, last) != noStep:
		return nextOfRedGate(t, last)
	case IsLanding(job) && (isSynced || last == StepGate):
		return StepLand
	case IsFollowed(t) && last == StepFollowRecovery:
		return StepCommit // The push must have the fix that made the gate green.
	}
	return noStep
}

// canStopBefore reports whether a stop may skip a step, or cut it short.
func canStopBefore(t *pb.Task, step pb.JobStep) bool {
	switch step {
	case StepStartRecovery:
		return false // A run that it may have started must be known, so that it can be cancelled.
	case StepRemove:
		// Half a removal would leave a damaged workspace, so it is stopped only if it cannot go on.
		return t.GetRemoved() || t.GetWaitingForEnvironment()
	case StepRewind, StepApplySync, StepLand:
		// The host finishes one of these that it has begun, so its result must be waited for.
		return t.GetRemoved() || t.GetWaitingForEnvironment()
	}
	return true
}

// prepareFor returns the plan to do a step of the work, or whatever must come before it.
func prepareFor(work pb.JobStep, t *pb.Task, job *pb.Job) Plan {
	hold := job.GetHold()
	switch {
	case work == StepFollowRecovery, work == StepAwaitTasks:
		return plan.Step(work)
	case work == StepStartRecovery && hold != nil && !IsResolving(job):
		return plan.Step(StepRelease) // The run's freeze would wait for the turn's lease.
	case len(OwedBefore(t, job)) > 0 && !job.GetStopping():
		return plan.Step(StepTidy)
	case work == StepStartRecovery:
		return plan.Step(work)
	case t.GetWaitingForEnvironment() && waitsForVariables(job):
		return Plan{Kind: plan.Wait}
	case isFollow(job):
		return plan.Step(work) // It does not touch the workspace.
	case hold == nil:
		return plan.Step(StepHold)
	case hold.GetLease() == pb.LeaseState_LEASE_STATE_WAITING:
		return plan.Step(StepAwaitLease)
	case t.GetRootPath() == "":
		return plan.Step(work) // There is nothing to lease until the workspace is made.
	case hold.GetLease() != pb.LeaseState_LEASE_STATE_HELD:
		return plan.Step(StepLease)
	}
	return plan.Step(work)
}

// nextToEnd returns the next step of a job whose work is done, has failed or is stopped.
func nextToEnd(t *pb.Task, job *pb.Job) pb.JobStep {
	mayHaveOpenRun := IsTurn(job) && t.GetRunId() != "" && job.GetLastStep() != StepFollowRecovery
	runIsOpen := job.GetLastStep() == StepStartRecovery && job.GetEnding() == nil
	switch {
	case job.GetStopping() && mayHaveOpenRun && !job.GetTurn().GetRunCancelled():
		return StepCancelRecovery
	case job.GetHold() != nil && (!runIsOpen || !IsResolving(job)): // The release removes the copy that such a run works in.
		return StepRelease
	case runIsOpen:
		return StepFollowRecovery // The task is not at rest until its run has taken its fix back.
	}
	return StepFinish
}
