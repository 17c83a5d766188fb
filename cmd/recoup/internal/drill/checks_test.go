package drill

import (
	"slices"
	"testing"

	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
)

func TestEachCheckCanFail(t *testing.T) {
	frozen := &pb.LedgerEntry{Transition: pb.Transition_TRANSITION_FROZEN, Phase: pb.Phase_PHASE_FREEZE}
	wrong := &record{payloads: []byte("[redacted] hunter2"), ledger: []*pb.LedgerEntry{
		{Transition: pb.Transition_TRANSITION_SNAPSHOT_TAKEN, Phase: pb.Phase_PHASE_SNAPSHOT},
		frozen,
		{Transition: pb.Transition_TRANSITION_PROPOSED},
		{Transition: pb.Transition_TRANSITION_THAWED},
		{Transition: pb.Transition_TRANSITION_APPLIED},
		{Transition: pb.Transition_TRANSITION_REVIEWED},
		{Transition: pb.Transition_TRANSITION_CONFIRMED},
	}}
	empty := &record{}
	for _, v := range slices.Concat(wrong.sagaChecks(), wrong.escalationChecks(), empty.sagaChecks(), []verdict{wrong.secretCheck("hunter2"), empty.secretCheck("hunter2")}) {
		if v.held {
			t.Errorf("this held for a record that is wrong: %s", v.claim)
		}
	}
}
