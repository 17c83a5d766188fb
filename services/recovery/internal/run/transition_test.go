package run

import (
	"testing"

	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// A new state or transition leaves a zero in this table, and fails the test
// until someone decides what it means.
func TestTransitionsInEveryCell(t *testing.T) {
	const no = pb.RunState(-1)
	want := map[pb.Transition][10]pb.RunState{
		// From: created, proposing, reviewing, awaiting, applying, re-running, and the four endings.
		pb.Transition_TRANSITION_CLASSIFIED:             {Created, no, no, no, no, no, no, no, no, no},
		pb.Transition_TRANSITION_FROZEN:                 {Created, no, no, no, no, no, no, no, no, no},
		pb.Transition_TRANSITION_SNAPSHOT_TAKEN:         {Created, no, no, no, no, no, no, no, no, no},
		pb.Transition_TRANSITION_RECHECKED:              {Created, no, no, no, no, no, no, no, no, no},
		pb.Transition_TRANSITION_ATTEMPT_STARTED:        {Proposing, Proposing, no, no, no, no, no, no, no, no},
		pb.Transition_TRANSITION_PROPOSED:               {no, Reviewing, no, no, no, no, no, no, no, no},
		pb.Transition_TRANSITION_REVIEWED:               {no, no, Reviewing, no, no, no, no, no, no, no},
		pb.Transition_TRANSITION_REHEARSED:              {no, no, Reviewing, no, no, no, no, no, no, no},
		pb.Transition_TRANSITION_CONFIRMATION_REQUESTED: {no, no, Awaiting, no, no, no, no, no, no, no},
		pb.Transition_TRANSITION_CONFIRMED:              {no, no, Applying, Applying, no, no, no, no, no, no},
		pb.Transition_TRANSITION_REJECTED:               {no, no, no, Reviewing, no, no, no, no, no, no},
		pb.Transition_TRANSITION_APPLIED:                {no, no, no, no, Rerunning, no, no, no, no, no},
		pb.Transition_TRANSITION_GATE_RERUN:             {no, no, no, no, no, Rerunning, no, no, no, no},
		pb.Transition_TRANSITION_ROLLED_BACK:            {no, no, no, no, no, Rerunning, no, no, no, no},
		pb.Transition_TRANSITION_ATTEMPT_FAILED:         {no, Proposing, Proposing, no, no, Proposing, no, no, no, no},
		pb.Transition_TRANSITION_CANCEL_REQUESTED:       {Created, Proposing, Reviewing, Awaiting, no, Rerunning, no, no, no, no},
		pb.Transition_TRANSITION_THAWED:                 {Created, Proposing, Reviewing, Awaiting, Applying, Rerunning, no, no, no, no},
		pb.Transition_TRANSITION_ENDED:                  {Escalated, Escalated, Escalated, Escalated, Escalated, Escalated, no, no, no, no},
		pb.Transition_TRANSITION_UNDONE:                 {no, no, no, no, no, no, Recovered, no, no, no},
		pb.Transition_TRANSITION_TIDIED:                 {no, no, no, no, no, no, Recovered, RetryFailed, Escalated, Cancelled},
	}
	for transition := pb.Transition(1); int(transition) < len(pb.Transition_name); transition++ {
		for state := pb.RunState(1); int(state) < len(pb.RunState_name); state++ {
			got, allowed := stateAfter(&pb.Run{State: state}, transition)
			if !allowed && got == state {
				got = no
			}
			if got != want[transition][state-1] {
				t.Errorf("stateAfter(%v, %v) = %v, want %v", state, transition, got, want[transition][state-1])
			}
		}
	}
}

func TestEveryOutcomeHasItsState(t *testing.T) {
	want := map[pb.Outcome]pb.RunState{
		pb.Outcome_OUTCOME_ALREADY_GREEN: Recovered,
		pb.Outcome_OUTCOME_FLAKY:         Recovered,
		pb.Outcome_OUTCOME_FIXED:         Recovered,
		pb.Outcome_OUTCOME_FLAGGED:       Recovered,
		pb.Outcome_OUTCOME_UNFIXED:       RetryFailed,
		pb.Outcome_OUTCOME_ESCALATED:     Escalated,
		pb.Outcome_OUTCOME_CANCELLED:     Cancelled,
	}
	for outcome := pb.Outcome(1); int(outcome) < len(pb.Outcome_name); outcome++ {
		if got, _ := stateAfter(&pb.Run{State: Created, Ending: &pb.Ending{Outcome: outcome}}, pb.Transition_TRANSITION_ENDED); got != want[outcome] {
			t.Errorf("%v ends as %v, want %v", outcome, got, want[outcome])
		}
	}
}
