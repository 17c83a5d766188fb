package run

import (
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/model/attention"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
)

func actionNames(actions []commonv1.Action) string {
	var names []string
	for _, action := range actions {
		names = append(names, enum.Name(action))
	}
	return strings.Join(names, " ")
}

func TestAttention(t *testing.T) {
	fixed := &pb.Ending{Outcome: pb.Outcome_OUTCOME_FIXED}
	for name, c := range map[string]struct {
		run             *pb.Run
		reason          commonv1.AttentionReason
		open, suggested string
	}{
		"at work": {
			run:  &pb.Run{State: Proposing},
			open: "watch show_run cancel_run",
		},
		"lost variables": {
			run:    &pb.Run{State: Proposing, WaitingForEnvironment: true},
			reason: attention.Environment,
			open:   "watch supply_environment show_run cancel_run",
		},
		"a fix waits": {
			run:       &pb.Run{State: Awaiting},
			reason:    attention.Confirmation,
			open:      "watch show_run confirm reject cancel_run",
			suggested: "show_run confirm reject cancel_run",
		},
		"cancelled while a fix waited": {
			run:  &pb.Run{State: Awaiting, Ending: &pb.Ending{Outcome: pb.Outcome_OUTCOME_CANCELLED}},
			open: "watch show_run",
		},
		"an apply is never cut short": {
			run:  &pb.Run{State: Applying},
			open: "watch show_run",
		},
		"fixed, and not yet thawed": {
			run:  &pb.Run{State: Rerunning, Ending: fixed},
			open: "watch show_run",
		},
		"fixed": {
			run:       &pb.Run{State: Recovered, Ending: fixed},
			open:      "show_run undo",
			suggested: "undo",
		},
		"undone": {
			run:  &pb.Run{State: Recovered, Ending: fixed, Undone: true},
			open: "show_run",
		},
		"only proposed": {
			run:  &pb.Run{State: Recovered, Ending: fixed, Policy: &pb.Policy{ProposeOnly: true}},
			open: "show_run",
		},
		"flaky": {
			run:  &pb.Run{State: Recovered, Ending: &pb.Ending{Outcome: pb.Outcome_OUTCOME_FLAKY}},
			open: "show_run",
		},
		"escalated": {
			run:  &pb.Run{State: Escalated, Ending: &pb.Ending{Outcome: pb.Outcome_OUTCOME_ESCALATED}},
			open: "show_run",
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := Attention(c.run)
			needed := c.reason != commonv1.AttentionReason_ATTENTION_REASON_UNSPECIFIED
			if got.GetReason() != c.reason || got.GetNeedsPerson() != needed || (got.GetMessage() != "") != needed {
				t.Errorf("got %v, want the reason %v", got, c.reason)
			}
			if open := actionNames(got.GetOpenActions()); open != c.open {
				t.Errorf("open: got %q, want %q", open, c.open)
			}
			if suggested := actionNames(got.GetSuggestedActions()); suggested != c.suggested {
				t.Errorf("suggested: got %q, want %q", suggested, c.suggested)
			}
		})
	}
}
