// Package run is the model of a recovery run. It decides and does no I/O.
package run

import (
	"slices"

	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// Short names for the contract's states.
const (
	Created     = pb.RunState_RUN_STATE_CREATED
	Proposing   = pb.RunState_RUN_STATE_PROPOSING
	Reviewing   = pb.RunState_RUN_STATE_REVIEWING
	Awaiting    = pb.RunState_RUN_STATE_AWAITING_HUMAN_CONFIRM
	Applying    = pb.RunState_RUN_STATE_APPLYING
	Rerunning   = pb.RunState_RUN_STATE_RE_RUNNING_GATE
	Recovered   = pb.RunState_RUN_STATE_RECOVERED
	RetryFailed = pb.RunState_RUN_STATE_RETRY_FAILED
	Escalated   = pb.RunState_RUN_STATE_ESCALATED
	Cancelled   = pb.RunState_RUN_STATE_CANCELLED
)

type states = []pb.RunState

var openStates = states{Created, Proposing, Reviewing, Awaiting, Applying, Rerunning}

// IsOpen reports whether a run has yet to end.
func IsOpen(r *pb.Run) bool { return slices.Contains(openStates, r.GetState()) }

// A move with no phase can happen in several, and one with no target keeps the state.
type move struct {
	phase pb.Phase
	from  states
	to    pb.RunState
}

var moves = map[pb.Transition]move{
	pb.Transition_TRANSITION_CLASSIFIED:             {phase: pb.Phase_PHASE_FAILURE_CLASSIFIED, from: states{Created}},
	pb.Transition_TRANSITION_FROZEN:                 {phase: pb.Phase_PHASE_FREEZE, from: states{Created}},
	pb.Transition_TRANSITION_SNAPSHOT_TAKEN:         {phase: pb.Phase_PHASE_SNAPSHOT, from: states{Created}},
	pb.Transition_TRANSITION_RECHECKED:              {phase: pb.Phase_PHASE_SNAPSHOT, from: states{Created}},
	pb.Transition_TRANSITION_ATTEMPT_STARTED:        {pb.Phase_PHASE_FIX_PROPOSAL, states{Created, Proposing}, Proposing},
	pb.Transition_TRANSITION_PROPOSED:               {pb.Phase_PHASE_FIX_PROPOSAL, states{Proposing}, Reviewing},
	pb.Transition_TRANSITION_REVIEWED:               {phase: pb.Phase_PHASE_REVIEW, from: states{Reviewing}},
	pb.Transition_TRANSITION_REHEARSED:              {phase: pb.Phase_PHASE_REVIEW, from: states{Reviewing}},
	pb.Transition_TRANSITION_CONFIRMATION_REQUESTED: {pb.Phase_PHASE_REVIEW, states{Reviewing}, Awaiting},
	pb.Transition_TRANSITION_CONFIRMED:              {pb.Phase_PHASE_REVIEW, states{Reviewing, Awaiting}, Applying},
	pb.Transition_TRANSITION_REJECTED:               {pb.Phase_PHASE_REVIEW, states{Awaiting}, Reviewing},
	pb.Transition_TRANSITION_APPLIED:                {pb.Phase_PHASE_APPLY, states{Applying}, Rerunning},
	pb.Transition_TRANSITION_GATE_RERUN:             {phase: pb.Phase_PHASE_APPLY, from: states{Rerunning}},
	pb.Transition_TRANSITION_ROLLED_BACK:            {phase: pb.Phase_PHASE_APPLY, from: states{Rerunning}},
	pb.Transition_TRANSITION_ATTEMPT_FAILED:         {from: states{Proposing, Reviewing, Rerunning}, to: Proposing},
	pb.Transition_TRANSITION_CANCEL_REQUESTED:       {from: states{Created, Proposing, Reviewing, Awaiting, Rerunning}},
	pb.Transition_TRANSITION_THAWED:                 {phase: pb.Phase_PHASE_THAW, from: openStates},
	pb.Transition_TRANSITION_ENDED:                  {phase: pb.Phase_PHASE_RESUME, from: openStates},
	pb.Transition_TRANSITION_UNDONE:                 {from: states{Recovered}},
	pb.Transition_TRANSITION_TIDIED:                 {from: states{Recovered, RetryFailed, Escalated, Cancelled}},
}

// stateAfter returns the state that a transition leads to, and whether it is allowed.
func stateAfter(r *pb.Run, t pb.Transition) (pb.RunState, bool) {
	m := moves[t]
	switch {
	case !slices.Contains(m.from, r.GetState()):
		return r.GetState(), false
	case t == pb.Transition_TRANSITION_ENDED:
		return finalState(r), true
	case m.to != 0:
		return m.to, true
	}
	return r.GetState(), true
}

func finalState(r *pb.Run) pb.RunState {
	switch r.GetEnding().GetOutcome() {
	case pb.Outcome_OUTCOME_ALREADY_GREEN, pb.Outcome_OUTCOME_FIXED, pb.Outcome_OUTCOME_FLAGGED:
		return Recovered
	case pb.Outcome_OUTCOME_FLAKY:
		// A gate that was killed has said nothing against the code.
		if r.GetPolicy().GetFlakyFails() && r.GetBranch() == pb.Branch_BRANCH_PROPOSE_REVIEW_APPLY_RERUN {
			return RetryFailed
		}
		return Recovered
	case pb.Outcome_OUTCOME_UNFIXED:
		return RetryFailed
	case pb.Outcome_OUTCOME_CANCELLED:
		return Cancelled
	}
	return Escalated
}

// Current returns the latest attempt, or nil.
func Current(r *pb.Run) *pb.Attempt {
	if n := len(r.GetAttempts()); n > 0 {
		return r.GetAttempts()[n-1]
	}
	return nil
}

// Fixed reports whether the run has a fix that is to stay.
func Fixed(r *pb.Run) bool {
	outcome := r.GetEnding().GetOutcome()
	return outcome == pb.Outcome_OUTCOME_FIXED || outcome == pb.Outcome_OUTCOME_FLAGGED
}

// NextAction says what a run does or waits for.
func NextAction(r *pb.Run) string {
	switch {
	case !IsOpen(r) && owesRollback(r) && HasWork(r):
		return "take the fix back and unlock the workspace, once the host answers"
	case !IsOpen(r) && HasWork(r):
		return "unlock the workspace, once the host answers"
	case r.GetState() == Recovered || r.GetState() == Cancelled:
		return "none"
	case !IsOpen(r):
		return "fix the failure by hand"
	case r.GetEnding() != nil:
		return "unlock the workspace and end"
	case r.GetWaitingForEnvironment():
		return "wait for a command to supply the environment again"
	case r.GetWait() != nil:
		return "wait for " + r.GetWait().GetReason()
	}
	return map[pb.RunState]string{
		Created:   "lock the workspace and save its files",
		Proposing: "wait for the fixer",
		Reviewing: "review the fix",
		Awaiting:  "wait for a person to confirm or reject the fix",
		Applying:  "apply the fix",
		Rerunning: "wait for the gate, and take the fix back if it is red",
	}[r.GetState()]
}
