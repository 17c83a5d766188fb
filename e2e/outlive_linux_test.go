package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

func TestACommitOrAPushOutlivesItsCaller(t *testing.T) {
	t.Parallel()
	for _, verb := range []string{"commit", "push"} {
		for victim, kill := range map[string]func(*user, *process){"the CLI": (*user).killCaller, "the daemon": (*user).killDaemonUnder} {
			t.Run(verb+"/"+victim, func(t *testing.T) {
				t.Parallel()
				u := newUser(t, "echo first >log")
				origin := u.home + "/origin.git"
				u.sh("git clone -q --bare . " + origin + "; git remote add origin " + origin)
				task := u.recoup(0, "run", loggedTurn, "--agent", "cmd:testagent", "--json").task()
				destination := u.repo
				if verb == "push" {
					u.recoup(0, "task", "commit", task.GetId())
					destination = origin
				}
				hook := newHold(t, u.home)
				writeHook(t, u.repo+"/.git", "pre-"+verb, "test -e $HOME/first-hook || echo $$ >$HOME/first-hook; "+hook.command())
				caller := u.command("recoup", "task", verb, task.GetId()).start()
				hook.await()

				kill(u, caller)
				hook.release()
				u.awaitPublished(task, destination)
				wantOneCommit(u, destination, task)
				u.awaitNoLease()
			})
		}
	}
}

func TestCtrlCStopsACommit(t *testing.T) {
	t.Parallel()
	u := newUser(t, "echo first >log")
	task := u.recoup(0, "run", loggedTurn, "--agent", "cmd:testagent", "--json").task()
	hook := newHold(t, u.home)
	writeHook(t, u.repo+"/.git", "pre-commit", "echo $$ >$HOME/hook; "+hook.command())
	caller := u.command("recoup", "task", "commit", task.GetId()).start()
	hook.await()
	if shown := u.recoup(0, "task", "show", task.GetId()).stdout.String(); !strings.Contains(shown, "A commit or push has begun") {
		t.Errorf("the task is shown as\n%s", shown)
	}

	testenv.Must(0, caller.Process.Signal(os.Interrupt))(t)
	caller.exits(130)
	awaitExit(t, u.home+"/hook")
	if commits := testenv.Sh(t, task.GetWorkspacePath(), "git rev-list --count HEAD"); commits != "1" {
		t.Errorf("the branch has %s commits", commits)
	}
	hook.release()
	u.recoup(0, "task", "commit", task.GetId())
}

// startHeldCommit returns a task whose commit is in its hook, and has lost its caller. The hook ends with a refusal.
func startHeldCommit(t *testing.T) (*user, string, hold) {
	u := newUser(t, "echo first >log")
	id := u.recoup(0, "run", loggedTurn, "--agent", "cmd:testagent", "--json").task().GetId()
	hook := newHold(t, u.home)
	writeHook(t, u.repo+"/.git", "pre-commit", "echo $$ >$HOME/hook; "+hook.command()+"; echo not today; exit 1")
	caller := u.command("recoup", "task", "commit", id).start()
	hook.await()
	u.killCaller(caller)
	return u, id, hook
}

func TestACommitThatFailsWithNoCallerIsReported(t *testing.T) {
	t.Parallel()
	u, id, hook := startHeldCommit(t)
	watch := u.command("recoup", "task", "watch", id).start()
	hook.release()
	for _, shown := range []*process{watch.exits(1), u.recoup(0, "task", "show", id), u.recoup(0, "task", "list")} {
		if out := shown.stdout.String(); !strings.Contains(out, "commit or push") || !strings.Contains(out, "failed") {
			t.Errorf("%q shows\n%s", shown.Args, out)
		}
	}
	u.recoup(1, "task", "commit", id)
	if failed := u.tasks()[0].GetFailedJob(); failed != nil {
		t.Errorf("a failure that its caller has seen stays on the task: %v", failed)
	}
}

func TestAStuckCommitHoldsNothingUp(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(u *user, id string){
		"a forced removal": func(u *user, id string) { u.promptly(0, "task", "rm", id, "--force") },
		"a stop, with a prompt behind it": func(u *user, id string) {
			u.recoup(0, "task", "prompt", id, "say hi", "--detach")
			if left := u.promptly(0, "task", "stop", id, "--json").task().GetJobs(); len(left) > 0 {
				u.t.Errorf("the task still has %v", left)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u, id, _ := startHeldCommit(t)
			end(u, id)
			awaitExit(t, u.home+"/hook")
		})
	}
}

// killCaller returns once the daemon has seen the caller go, or the work might end before that.
func (u *user) killCaller(caller *process) {
	endedCalls := func() int {
		log := testenv.Must(os.ReadFile(u.home + "/state/daemon.log"))(u.t)
		return strings.Count(string(log), `"grpc.method":"PublishTask"`)
	}
	before := endedCalls()
	testenv.Must(0, caller.Process.Kill())(u.t)
	testenv.Eventually(u.t, "the call has ended", func() bool { return endedCalls() > before })
}

// killDaemonUnder kills the daemon while the caller is still there, and leaves that no chance to ask again.
func (u *user) killDaemonUnder(caller *process) {
	testenv.Must(0, caller.Process.Signal(syscall.SIGSTOP))(u.t)
	u.killDaemon()
	testenv.Must(0, caller.Process.Kill())(u.t)
	// A daemon that is still dying could take the next call, and drop it.
	testenv.Eventually(u.t, "the daemon has gone", func() bool { return u.command("recoup", "daemon", "status").start().Wait() != nil })
	// The next daemon ends the git that was left running, which could else finish the work by itself.
	u.recoup(0, "daemon", "start")
	awaitExit(u.t, u.home+"/first-hook")
}

// awaitPublished waits until a repository has a commit on the task's branch, and the task shows it.
func (u *user) awaitPublished(task *launchv1.Task, repo string) {
	u.t.Helper()
	checkout := task.GetSources()[0].GetCheckout()
	testenv.Eventually(u.t, "the work is in "+repo+" and on the task", func() bool {
		// A watch also gives a restarted daemon the variables that the work needs.
		shown := u.recoup(0, "task", "watch", task.GetId(), "--json").task().GetSources()[0].GetCheckout().GetBranchTip()
		tip := testenv.Sh(u.t, repo, "git for-each-ref --format '%(objectname)' refs/heads/"+checkout.GetBranch())
		return tip != "" && tip != checkout.GetBaseCommit() && tip == shown
	})
}
