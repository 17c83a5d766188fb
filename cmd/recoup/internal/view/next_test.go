package view

import (
	"slices"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/model/attention"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

func showTask(t *testing.T, a *commonv1.Attention) string {
	t.Setenv("NO_COLOR", "1")
	var out strings.Builder
	v := New(&out)
	v.ServerFlags = []string{"--server", "a b"}
	v.Task(&launchv1.Task{
		Id:        "12345678",
		Title:     "Fix it",
		State:     launchv1.TaskState_TASK_STATE_COMPLETED,
		Spec:      &launchv1.TaskSpec{Host: "local"},
		Attention: a,
	})
	return out.String()
}

func TestTheNextStepsAreTheServers(t *testing.T) {
	const later = commonv1.Action(1000)
	got := showTask(t, &commonv1.Attention{SuggestedActions: []commonv1.Action{attention.Remove, later, attention.Diff}})
	const want = `✓ Task 12345678 is completed: Fix it

Next
  recoup task rm 12345678 --server 'a b'    # remove the task
  recoup task diff 12345678 --server 'a b'  # see the changes
`
	if got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

func TestEveryActionHasACommand(t *testing.T) {
	task := &launchv1.Task{ActiveError: &launchv1.TaskFailure{
		RecoveryActions: []launchv1.RecoveryAction{launchv1.RecoveryAction_RECOVERY_ACTION_RETRY},
	}}
	// Watching supplies the environment.
	none := []commonv1.Action{commonv1.Action_ACTION_UNSPECIFIED, attention.SupplyEnvironment}
	for number := range commonv1.Action_name {
		if action := commonv1.Action(number); !slices.Contains(none, action) && len(stepsForTask(task, action)) == 0 {
			t.Errorf("%v has no command", action)
		}
	}
}

func TestAServerOfAnotherReleaseHidesNoNeed(t *testing.T) {
	if got := showTask(t, nil); !strings.Contains(got, "the server is an older release") {
		t.Errorf("with an older server:\n%s", got)
	}
	later := &commonv1.Attention{NeedsPerson: true, Reason: 1000, Message: "It has a \x1b[2Jconflict."}
	if got := showTask(t, later); !strings.Contains(got, "It has a conflict.") {
		t.Errorf("with a later server:\n%s", got)
	}
}
