package task

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/model/attention"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

func actionNames(actions []commonv1.Action) string {
	var names []string
	for _, action := range actions {
		names = append(names, enum.Name(action))
	}
	return strings.Join(names, " ")
}

func TestAttention(t *testing.T) {
	launched := func(source *materializerv1.Source, rest *pb.Task) *pb.Task {
		task := &pb.Task{WorkspacePath: "/task/shop", Sources: []*materializerv1.Source{source}, Spec: &pb.TaskSpec{Host: "local"}}
		proto.Merge(task, rest)
		return task
	}
	failure := func(stage pb.Stage, actions ...pb.RecoveryAction) *pb.TaskFailure {
		return &pb.TaskFailure{Message: "it broke", Stage: stage, RecoveryActions: actions}
	}
	var (
		worktree = &materializerv1.Source{Repository: "/shop", Checkout: &materializerv1.Checkout{}}
		clone    = &materializerv1.Source{Repository: "/shop", Checkout: &materializerv1.Checkout{Remote: "origin"}}
		folder   = &materializerv1.Source{Folder: "/notes", Checkout: &materializerv1.Checkout{}}
		turn     = []int64{1}
		question = []*commonv1.Question{{Id: "q"}}
	)
	for name, c := range map[string]struct {
		task            *pb.Task
		reason          commonv1.AttentionReason
		open, suggested string
	}{
		"at work": {
			task:      launched(worktree, &pb.Task{State: Running, PendingTurns: turn}),
			open:      "watch prompt stop diff",
			suggested: "watch stop",
		},
		"with all the prompts that it takes": {
			task:      launched(worktree, &pb.Task{State: Running, PendingTurns: make([]int64, maxPendingTurns)}),
			open:      "watch stop diff",
			suggested: "watch stop",
		},
		"a question": {
			task:      launched(worktree, &pb.Task{State: AwaitingAnswer, PendingTurns: turn, Questions: question}),
			reason:    attention.Question,
			open:      "watch answer prompt stop diff",
			suggested: "answer watch",
		},
		"a question, while it stops": {
			task:      launched(worktree, &pb.Task{State: AwaitingAnswer, PendingTurns: turn, Questions: question, Stopping: true}),
			open:      "watch prompt diff",
			suggested: "watch",
		},
		"a fix": {
			task:      launched(worktree, &pb.Task{State: AwaitingConfirmation, PendingTurns: turn, RunId: "r"}),
			reason:    attention.Confirmation,
			open:      "watch prompt stop diff show_run confirm reject cancel_run",
			suggested: "show_run confirm reject cancel_run",
		},
		"a fix, while it stops": {
			task:      launched(worktree, &pb.Task{State: AwaitingConfirmation, PendingTurns: turn, RunId: "r", Stopping: true}),
			open:      "watch prompt diff show_run",
			suggested: "watch",
		},
		"lost variables": {
			task:      launched(worktree, &pb.Task{State: Checking, PendingTurns: turn, WaitingForEnvironment: true}),
			reason:    attention.Environment,
			open:      "watch supply_environment prompt stop diff",
			suggested: "watch stop",
		},
		"a failed launch": {
			task:      &pb.Task{State: Failed, ActiveError: failure(pb.Stage_STAGE_LAUNCH, Retry)},
			reason:    attention.Failure,
			open:      "recover prompt remove",
			suggested: "recover remove",
		},
		"an automatic launch that did not start": {
			task:      &pb.Task{State: Created, ActiveError: failure(pb.Stage_STAGE_LAUNCH, MarkReviewDone)},
			reason:    attention.Failure,
			open:      "recover prompt remove",
			suggested: "recover remove",
		},
		"a failure that is being retried": {
			task:      &pb.Task{State: Launching, PendingTurns: turn, ActiveError: failure(pb.Stage_STAGE_LAUNCH, Retry)},
			open:      "watch prompt stop",
			suggested: "watch stop",
		},
		"a failure that no action mends, with a prompt held": {
			task:      launched(worktree, &pb.Task{State: Failed, HeldTurns: turn, ActiveError: failure(pb.Stage_STAGE_TURN)}),
			reason:    attention.Failure,
			open:      "prompt drop_held_prompts diff commit remove",
			suggested: "drop_held_prompts diff prompt",
		},
		"a gate that stayed red": {
			task:      launched(worktree, &pb.Task{State: Failed, RunId: "r", ActiveError: failure(pb.Stage_STAGE_GATE, Retry)}),
			reason:    attention.Failure,
			open:      "recover prompt diff commit remove show_run",
			suggested: "recover diff prompt show_run",
		},
		"cancelled before it had a workspace": {
			task:      &pb.Task{State: Cancelled},
			open:      "prompt remove",
			suggested: "remove",
		},
		"completed": {
			task:      launched(clone, &pb.Task{State: Completed}),
			open:      "prompt diff commit push remove follow",
			suggested: "diff prompt commit",
		},
		"completed and pushed": {
			task:      launched(clone, &pb.Task{State: Completed, Spec: &pb.TaskSpec{Publish: true}}),
			open:      "prompt diff commit push remove follow",
			suggested: "diff prompt",
		},
		"completed in a linked folder": {
			task:      launched(folder, &pb.Task{State: Completed}),
			open:      "prompt diff remove",
			suggested: "diff prompt",
		},
		"completed over SSH": {
			task:      launched(worktree, &pb.Task{State: Completed, Spec: &pb.TaskSpec{Host: "ssh://build"}}),
			open:      "prompt diff commit pull remove",
			suggested: "diff prompt pull commit",
		},
		"completed in a pool": {
			task:      launched(clone, &pb.Task{State: Completed, Spec: &pb.TaskSpec{Host: "pool:a"}}),
			open:      "prompt diff commit push remove follow",
			suggested: "diff prompt commit",
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := Attention(c.task)
			needed := c.reason != commonv1.AttentionReason_ATTENTION_REASON_UNSPECIFIED
			if got.GetReason() != c.reason || got.GetNeedsPerson() != needed || (got.GetMessage() != "") != needed {
				t.Errorf("got %v, want the reason %v", got, c.reason)
			}
			// Any task that is there can be changed, and any failure that needs a person dismissed.
			if c.open += " set"; c.reason == commonv1.AttentionReason_ATTENTION_REASON_FAILURE {
				c.open += " dismiss"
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
