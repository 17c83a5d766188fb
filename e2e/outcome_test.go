package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/base/enum"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

// printed wants each text on the stderr of a process that has ended.
func (p *process) printed(texts ...string) *process {
	p.t.Helper()
	for _, text := range texts {
		if !strings.Contains(p.stderr.String(), text) {
			p.t.Errorf("%q did not print %q:\n%s", p.Args, text, &p.stderr)
		}
	}
	return p
}

// wantHealed wants a task that completed although its turn left the gate red.
func wantHealed(t testing.TB, task *launchv1.Task) {
	t.Helper()
	if task.GetState() != launchv1.TaskState_TASK_STATE_COMPLETED || task.GetRunId() == "" ||
		task.GetGateResult().GetStatus() != commonv1.CommandStatus_COMMAND_STATUS_FAILED {
		t.Errorf("the task was not healed: %v", task)
	}
}

// wantFailure wants a task that failed in this way, with each text in the
// failure's message or details.
func wantFailure(t testing.TB, task *launchv1.Task, category commonv1.FailureCategory, texts ...string) {
	t.Helper()
	failure := task.GetActiveError()
	if failure.GetCategory() != category {
		t.Fatalf("the failure is %v, want %v", failure, category)
	}
	for _, text := range texts {
		if !strings.Contains(failure.GetMessage()+"\n"+string(failure.GetDetails()), text) {
			t.Errorf("the failure does not say %q: %v", text, failure)
		}
	}
}

// wantActions wants a failure that offers exactly these, in this order.
func wantActions(t testing.TB, task *launchv1.Task, want ...string) {
	t.Helper()
	var got []string
	for _, action := range task.GetActiveError().GetRecoveryActions() {
		got = append(got, enum.Name(action))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the actions are %q, want %q: %v", got, want, task.GetActiveError())
	}
}

// wantCancelled wants a task whose stop has taken effect.
func wantCancelled(t testing.TB, task *launchv1.Task) {
	t.Helper()
	if task.GetState() != launchv1.TaskState_TASK_STATE_CANCELLED || task.GetStopping() {
		t.Fatalf("the task is not cancelled: %v", task)
	}
}
