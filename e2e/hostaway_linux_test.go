package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

func TestARequestTakesEffectWhileTheHostIsAway(t *testing.T) {
	t.Parallel()
	for way, open := range outages {
		tests := map[string]func(*outage){
			"remove at rest":     (*outage).removesATaskAtRest,
			"remove amid a turn": (*outage).removesATaskAmidATurn,
			"cancel for a thaw":  (*outage).cancelsARunThatOwesAThaw,
		}
		if way == "out of the settings" {
			// No wait would mend that, so work that is under way ends by itself.
			tests["a turn fails"] = (*outage).failsATurn
		} else {
			tests["stop"] = (*outage).stopsATurn
			tests["stop a publish"] = (*outage).stopsAPublish
			tests["stop once a fix is confirmed"] = (*outage).stopsAnApply
			tests["deadline"] = (*outage).passesADeadline
			tests["cancel for a rollback"] = (*outage).cancelsARunThatOwesARollback
		}
		for name, test := range tests {
			t.Run(way+"/"+name, func(t *testing.T) {
				t.Parallel()
				test(open(t))
			})
		}
	}
}

// notePIDs has the agent write down its own process id and that of its command.
func (o *outage) notePIDs() string {
	return "sh echo $PPID >" + o.home + "/agent; echo $$ >" + o.home + "/command"
}

// startHeldTurn returns a task whose agent has its prompt, and never ends the turn.
func (o *outage) startHeldTurn(flags ...string) *launchv1.Task {
	turn := newHold(o.t, o.home)
	id := o.run(0, append(flags, "--detach", o.notePIDs()+"; echo agent >>log; "+turn.command())...).task().GetId()
	turn.await()
	return o.recoup(0, "task", "show", id, "--json").task()
}

// awaitTurnTidied wants nothing of a turn left on the host.
func (o *outage) awaitTurnTidied() {
	o.t.Helper()
	o.awaitNoLeaseOnHost()
	awaitExit(o.t, o.home+"/command")
	awaitExit(o.t, o.home+"/agent")
	o.wantFreeSlot()
}

func (o *outage) stopsATurn() {
	task := o.startHeldTurn()
	o.begin()
	wantCancelled(o.t, o.promptly(0, "task", "stop", task.GetId(), "--json").task())

	o.end()
	o.awaitTurnTidied()
	o.promptly(0, "task", "prompt", task.GetId(), "sh echo again >>log")
	wantFile(o.t, "agent\nagain\n", task.GetWorkspacePath(), "log")
}

func (o *outage) failsATurn() {
	task := o.startHeldTurn()
	o.begin()
	wantFailure(o.t, o.promptly(1, "task", "watch", task.GetId(), "--json").task(), apierr.HostUnreachable, "is not in the settings")
	if said := o.promptly(0, "task", "stop", task.GetId()).stdout.String(); !strings.Contains(said, "when the host answers again") {
		o.t.Errorf("the stop does not say what is left to do:\n%s", said)
	}

	o.end()
	o.awaitTurnTidied()
}

func (o *outage) stopsAPublish() {
	origin := o.home + "/origin.git"
	o.sh("git clone -q --bare . " + origin)
	push := newHold(o.t, o.home)
	writeHook(o.t, origin, "pre-receive", "echo $$ >"+o.home+"/hook; "+push.command())
	id := o.run(0, o.notePIDs()+"; echo agent >>log", "--repo", "file://"+origin, "--push", "--detach").task().GetId()
	push.await()
	o.begin()
	wantCancelled(o.t, o.promptly(0, "task", "stop", id, "--json").task())

	o.end()
	awaitExit(o.t, o.home+"/hook")
	o.awaitTurnTidied()
	if pushed := testenv.Sh(o.t, origin, "git branch --list 'recoup/*'"); pushed != "" {
		o.t.Errorf("the stopped turn pushed %s", pushed)
	}
}

func (o *outage) stopsAnApply() {
	task := o.run(3, "sh echo agent >>log", "--gate", "test -e fix", "--with", "touch fix").task()
	o.begin()
	o.recoup(0, "recovery", "confirm", task.GetRunId(), "--detach")
	wantCancelled(o.t, o.promptly(0, "task", "stop", task.GetId(), "--json").task())

	o.end()
	o.awaitNoLeaseOnHost()
	if exists(task.GetWorkspacePath() + "/fix") {
		o.t.Error("the fix was applied after the stop")
	}
}

func (o *outage) passesADeadline() {
	// The first connection is slow, and must not count against the deadline.
	o.wantFreeSlot()
	task := o.startHeldTurn("--deadline", "10s")
	o.begin()
	wantFailure(o.t, o.promptly(1, "task", "watch", task.GetId(), "--json").task(), apierr.DeadlineExceeded)

	o.end()
	o.awaitTurnTidied()
	wantFile(o.t, "agent\n", task.GetWorkspacePath(), "log")
}

func (o *outage) removesATaskAtRest() {
	task := o.run(0, o.notePIDs()).task()
	o.begin()
	o.removesWhileAway(task)
}

func (o *outage) removesATaskAmidATurn() {
	task := o.startHeldTurn()
	o.begin()
	o.removesWhileAway(task)
}

func (o *outage) removesWhileAway(task *launchv1.Task) {
	o.t.Helper()
	o.promptly(0, "task", "rm", task.GetId(), "--force")
	if left := o.tasks(); len(left) > 0 {
		o.t.Errorf("the list still has %v", left)
	}

	o.end()
	testenv.Eventually(o.t, "the task's root is gone", func() bool { return !exists(task.GetRootPath()) })
	o.awaitTurnTidied()
}

func TestRemovingATaskThatLostItsHostFreesItsSlot(t *testing.T) {
	t.Parallel()
	o := deadHost(t, "--host-timeout", "1s")
	task := o.startHeldTurn()
	o.begin()
	wantFailure(t, o.promptly(1, "task", "watch", task.GetId(), "--json").task(), apierr.HostUnreachable)
	o.removesWhileAway(task)
}

func (o *outage) cancelsARunThatOwesAThaw() {
	task := o.run(3, "say done", "--gate", "test -e green || test -e fixed", "--with", "echo fix >fixed").task()
	o.begin()
	o.cancelRun(task)

	o.end()
	o.awaitNoLeaseOnHost()
	o.wantNoFix(task)
}

func (o *outage) cancelsARunThatOwesARollback() {
	rerun := newHold(o.t, o.home)
	gate := "if test -e fixed; then " + rerun.command() + "; fi; test -e green"
	id := o.run(0, "say done", "--gate", gate, "--with", "echo fix >fixed", "--yes", "--detach").task().GetId()
	rerun.await()
	task := o.recoup(0, "task", "show", id, "--json").task()
	o.begin()
	o.cancelRun(task)
	wantFile(o.t, "fix\n", task.GetWorkspacePath(), "fixed")

	o.end()
	o.awaitNoLeaseOnHost()
	o.wantNoFix(task)
}

// cancelRun wants a task's run to end as cancelled, and to claim nothing that only its host could have done.
func (o *outage) cancelRun(task *launchv1.Task) {
	o.t.Helper()
	run := o.promptly(0, "recovery", "cancel", task.GetRunId(), "--json").run()
	if run.GetState() != recoveryv1.RunState_RUN_STATE_CANCELLED {
		o.t.Errorf("the run is not cancelled: %v", run)
	}
	wantNoClaimOfARollback(o.user, task.GetRunId())
	wantCancelled(o.t, o.promptly(1, "task", "watch", task.GetId(), "--json").task())
}

// wantNoFix wants the workspace as the run found it, and open to the next turn.
func (o *outage) wantNoFix(task *launchv1.Task) {
	o.t.Helper()
	if exists(task.GetWorkspacePath() + "/fixed") {
		o.t.Error("the fix is in the workspace")
	}
	o.promptly(0, "task", "prompt", task.GetId(), "sh echo >green")
}

func TestAHostLostBeforeThePromptLeavesItUnsent(t *testing.T) {
	t.Parallel()
	o, host, startHost := splitHost(t, []string{"--host-timeout", "1s"})
	const prompt = "sh echo agent >>log"
	start := newHold(t, o.home)
	id := o.run(0, prompt, "--agent", "cmd:"+start.command()+"; testagent", "--detach").task().GetId()
	start.await()

	// The control plane wakes up to the news that the session is open, and a host that is dead.
	o.control.signal(syscall.SIGSTOP)
	start.release()
	host.prints(`"grpc.method":"OpenSession"`)
	host.kill()
	o.control.signal(syscall.SIGCONT)

	task := o.promptly(1, "task", "watch", id, "--json").task()
	wantFailure(t, task, apierr.HostUnreachable)
	if stage := task.GetActiveError().GetStage(); stage != launchv1.Stage_STAGE_LAUNCH {
		t.Errorf("the failure's stage is %v, want launch", stage)
	}

	startHost()
	o.promptly(0, "task", "recover", id, "retry")
	wantFile(t, "agent\n", task.GetWorkspacePath(), "log")
	if got := string(testenv.Must(os.ReadFile(o.env.Get("AGENT_LOG")))(t)); strings.TrimSpace(got) != prompt {
		t.Errorf("the agent got %q, want only its prompt", got)
	}
}
