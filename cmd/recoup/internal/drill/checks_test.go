package drill

import (
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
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
	for _, v := range slices.Concat(wrong.sagaChecks(), wrong.escalationChecks(), wrong.conflictChecks(), empty.sagaChecks(), waitChecks(history{}, nil), []verdict{wrong.secretCheck("hunter2"), empty.secretCheck("hunter2")}) {
		if v.held {
			t.Errorf("this held for a record that is wrong: %s", v.claim)
		}
	}
}

func TestARequestDuringTheWaitFailsItsCheck(t *testing.T) {
	wakeAt := time.Now()
	waited := history{
		heals: []commonv1.HealKind{commonv1.HealKind_HEAL_KIND_LIMIT_WAITED},
		waits: []*commonv1.Wait{{Category: apierr.AgentRateLimited, WakeAt: timestamppb.New(wakeAt)}},
	}
	for offset, wantFailure := range map[time.Duration]bool{-time.Millisecond: true, time.Millisecond: false} {
		checks := waitChecks(waited, []time.Time{wakeAt.Add(-time.Minute), wakeAt.Add(offset)})
		if slices.ContainsFunc(checks, func(v verdict) bool { return !v.held }) != wantFailure {
			t.Errorf("with a request %v after the wait's end, the checks are %v", offset, checks)
		}
	}
}
