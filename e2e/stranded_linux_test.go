package e2e

import (
	"database/sql"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

// failWorkflows ends a service's unfinished workflows as DBOS does after an error. The daemon must be stopped.
func (u *user) failWorkflows(service string) {
	u.t.Helper()
	db := testenv.Must(sql.Open("sqlite", filepath.Join(u.home, "state", service, "state.db")))(u.t)
	defer db.Close()
	result := testenv.Must(db.ExecContext(u.t.Context(), "UPDATE workflow_status SET status = 'ERROR' WHERE status IN ('PENDING', 'ENQUEUED')"))(u.t)
	if testenv.Must(result.RowsAffected())(u.t) == 0 {
		u.t.Fatalf("%s has no unfinished workflow", service)
	}
}

// startWaitingFix returns a task whose fix waits for a person.
func (u *user) startWaitingFix() *launchv1.Task {
	return u.recoup(3, "run", loggedTurn, "--agent", "cmd:testagent", "--gate", "grep fix log", "--with", "echo fix >>log", "--json").task()
}

func (u *user) wantRemovable(task *launchv1.Task) {
	u.t.Helper()
	u.promptly(0, "task", "rm", task.GetId(), "--force")
	if left := u.tasks(); len(left) > 0 || exists(task.GetRootPath()) {
		u.t.Errorf("the task or its root is still there: %v", left)
	}
	u.awaitNoLease()
}

func TestATaskWhoseWorkflowFailedIsTakenUpAgain(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]func(u *user, id string, gate hold){
		"it goes on": func(u *user, id string, gate hold) {
			gate.release()
			task := u.promptly(0, "task", "watch", id, "--json").task()
			wantFile(u.t, "agent\n", task.GetWorkspacePath(), "log")
			u.awaitNoLease()
		},
		"it can be stopped and removed": func(u *user, id string, _ hold) {
			task := u.promptly(0, "task", "stop", id, "--json").task()
			wantCancelled(u.t, task)
			u.wantRemovable(task)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newUser(t, "")
			gate := newHold(t, u.home)
			id := u.recoup(0, "run", loggedTurn, "--agent", "cmd:testagent", "--gate", gate.command(), "--detach", "--json").task().GetId()
			gate.await()
			u.recoup(0, "daemon", "stop")
			u.failWorkflows("launch")
			test(u, id, gate)
		})
	}
}

func TestARunWhoseWorkflowFailedIsTakenUpAgain(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]func(*user, *launchv1.Task){
		"it goes on": func(u *user, task *launchv1.Task) {
			u.promptly(0, "recovery", "confirm", task.GetRunId())
			wantHealed(u.t, u.promptly(0, "task", "watch", task.GetId(), "--json").task())
			wantFile(u.t, "agent\nfix\n", task.GetWorkspacePath(), "log")
			u.awaitNoLease()
		},
		"its task can be stopped and removed": func(u *user, task *launchv1.Task) {
			wantCancelled(u.t, u.promptly(0, "task", "stop", task.GetId(), "--json").task())
			u.wantRemovable(task)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newUser(t, "")
			task := u.startWaitingFix()
			u.recoup(0, "daemon", "stop")
			u.failWorkflows("recovery")
			test(u, task)
		})
	}
}

func TestATaskWhoseRunIsGoneFailsAndLetsGo(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	task := u.startWaitingFix()
	u.recoup(0, "daemon", "stop")
	u.sh("rm " + u.home + "/state/recovery/state.db*")

	testenv.Eventually(t, "the task has failed", func() bool { return len(u.tasksIn("failed")) == 1 })
	failure := u.tasksIn("failed")[0].GetActiveError()
	if !regexp.MustCompile(`\b(run|recovery)\b`).MatchString(failure.GetMessage()) || failure.GetCategory() == 0 {
		t.Errorf("the failure does not say what is gone: %v", failure)
	}
	u.awaitNoLease()
	wantFile(t, "agent\n", task.GetWorkspacePath(), "log")
	u.promptly(0, "task", "stop", task.GetId())
	u.wantRemovable(task)
}
