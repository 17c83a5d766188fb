package e2e

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// cutWork is a piece of work that a release's crash cuts off, and a later build takes up.
// Fixtures are never made again, so finish must stay true to every begin that there has been.
type cutWork struct {
	// name is that of its repository, and the label of its task.
	name string
	// begin has the release start the work. It is given a user in the work's repository.
	begin func(u *user)
	// finish sees the work to its end in this build. The task is nil for work that has none.
	finish func(u *user, task *launchv1.Task)
}

// releasedCrashes is the work in each fixture. The last piece kills the server, and those before it are held.
var releasedCrashes = map[string][]cutWork{
	"under-way": {
		{"turn", beginHeldTurn, finishInterruptedTurn},
		{"gate", beginHeldGate, finishGreen},
		{"fixer", beginHeldFixer, finishHealed},
		{"confirmation", beginUnconfirmedFix, finishUnconfirmedFix},
		{"publish", beginHeldPublish, finishPublish},
		{"commit", beginHeldCommit, finishCommit},
		{"attach", beginHeldAttach, finishUndoneAttach},
		{"apply", crashRedTask("1 after patch: replace log"), finishHealed},
	},
	"long-lived": {
		{"limit", beginLimitedTurn, finishLimitedTurn},
		{"after", beginTurnAfterLimit, finishLoggedTurn},
		{"checkpoints", beginTwoTurns, finishByRewinding},
		{"removed", beginRemoved, finishByRestoring},
		{"rule", beginRule, finishUnasked},
		{"conflict", beginUnconfirmedConflict, finishUnconfirmedConflict},
		{"landing", crashLanding, finishLanding},
	},
	"rewind":        {{"rewind", crashRewind, finishCutRewind}},
	"task-stored":   {{"task", crashGreenTask("1 after store task create"), finishGreen}},
	"session-open":  {{"task", crashGreenTask("1 after step JOB_STEP_OPEN_SESSION"), finishGreen}},
	"turn-ended":    {{"task", crashGreenTask("1 after step JOB_STEP_TURN"), finishGreen}},
	"gate-green":    {{"task", crashGreenTask("1 after step JOB_STEP_GATE"), finishGreen}},
	"gate-red":      {{"task", crashRedTask("1 after step JOB_STEP_RELEASE"), finishHealed}},
	"run-stored":    {{"task", crashRedTask("1 after store run create"), finishHealed}},
	"patch-applied": {{"task", crashRedTask("1 after step apply"), finishHealed}},
	"rollback":      {{"fix", crashRollback, finishRollback}},
	"attach-stored": {{"attach", crashStoredAttach, finishKeptAttach}},
}

// Each of these adds a line to the file "log", so one that happens twice shows there.
const (
	loggedTurn = "sh echo agent >>log"
	loggedFix  = "echo fix >>log; rm old; echo new >new"
)

// startTask starts the work's task. Its command may end in any way, since the server may die under it.
func (u *user) startTask(flags ...string) {
	u.command("recoup", append(u.runArgs(loggedTurn, flags...), "--detach")...).start()
}

func (u *user) runArgs(prompt string, flags ...string) []string {
	return append([]string{"run", prompt, "--label", "is=" + filepath.Base(u.repo), "--json"}, flags...)
}

// crashAt arms a failpoint, and counts from now.
func (u *user) crashAt(point string) {
	testenv.Must(0, os.WriteFile(u.home+"/armed", []byte(point), 0o600))(u.t)
	testenv.Must(0, os.WriteFile(u.home+"/passed", nil, 0o600))(u.t)
}

func crashGreenTask(point string) func(*user) {
	return func(u *user) {
		u.crashAt(point)
		u.startTask("--gate", "grep agent log")
	}
}

func beginHeldGate(u *user) {
	gate := newHold(u.t, u.home)
	u.startTask("--gate", gate.command()+"; grep agent log")
	gate.await()
}

func finishGreen(u *user, task *launchv1.Task) {
	task = u.recoup(0, "task", "watch", task.GetId(), "--json").task()
	if task.GetGateResult() == nil || task.GetRunId() != "" {
		u.t.Errorf("the task did not pass its gate unaided: %v", task)
	}
	wantFile(u.t, "first\nagent\n", task.GetWorkspacePath(), "log")
}

func beginHeldTurn(u *user) {
	turn := newHold(u.t, u.home)
	task := u.recoup(0, u.runArgs(loggedTurn+"; "+turn.command(), "--detach")...).task()
	turn.await()
	u.recoup(0, "task", "prompt", task.GetId(), "sh echo queued >>log", "--detach")
}

func finishInterruptedTurn(u *user, task *launchv1.Task) {
	task = u.recoup(1, "task", "watch", task.GetId(), "--json").task()
	wantFailure(u.t, task, apierr.TurnInterrupted)
	wantFile(u.t, "first\nagent\n", task.GetWorkspacePath(), "log")
	u.recoup(0, "task", "recover", task.GetId(), "retry")
	wantFile(u.t, "first\nagent\nqueued\n", task.GetWorkspacePath(), "log")
}

func crashRedTask(point string) func(*user) {
	return func(u *user) {
		u.crashAt(point)
		u.startTask("--gate", "grep fix log", "--with", loggedFix, "--yes")
	}
}

func beginHeldFixer(u *user) {
	fixer := newHold(u.t, u.home)
	u.startTask("--gate", "grep fix log", "--with", loggedFix+"; "+fixer.command(), "--yes")
	fixer.await()
}

func finishHealed(u *user, task *launchv1.Task) {
	task = u.recoup(0, "task", "watch", task.GetId(), "--json").task()
	wantHealed(u.t, task)
	wantFile(u.t, "first\nagent\nfix\n", task.GetWorkspacePath(), "log")
	if status := testenv.Sh(u.t, task.GetWorkspacePath(), "git status --porcelain"); status != "M log\n D old\n?? new" {
		u.t.Errorf("the worktree's status is\n%s", status)
	}
	if runs := u.finishedRuns("--task", task.GetId()); len(runs) != 1 {
		u.t.Errorf("the task's runs are %v, want one", runs)
	}
}

func beginUnconfirmedFix(u *user) {
	u.recoup(3, u.runArgs(loggedTurn, "--gate", "grep fix log", "--with", loggedFix)...)
}

func finishUnconfirmedFix(u *user, task *launchv1.Task) {
	u.recoup(3, "task", "watch", task.GetId())
	wantFile(u.t, "first\nagent\n", task.GetWorkspacePath(), "log")
	u.recoup(0, "recovery", "confirm", task.GetRunId())
	finishHealed(u, task)
}

// crashRollback is a fix that does not work, and is half taken back.
func crashRollback(u *user) {
	u.sh("echo mine >>log")
	u.crashAt("2 after patch: replace log")
	u.command("recoup", "fix", "--with", loggedFix, "--yes", "--attempts", "1", "--", "false").start()
}

func finishRollback(u *user, _ *launchv1.Task) {
	testenv.Eventually(u.t, "the run has ended", func() bool { return len(u.finishedRuns()) > 0 })
	if runs := u.finishedRuns(); len(runs) != 1 || runs[0].GetState() != recoveryv1.RunState_RUN_STATE_RETRY_FAILED {
		u.t.Errorf("the runs are %v", runs)
	}
	wantFile(u.t, "first\nmine\n", u.repo, "log")
	if status := u.sh("git status --porcelain"); status != "M log" {
		u.t.Errorf("the checkout's status is\n%s", status)
	}
}

// beginHeldPublish holds a turn between its commit and its push.
func beginHeldPublish(u *user) {
	u.sh("git clone -q --bare --template= . ../origin.git; git remote add origin " + u.home + "/origin.git")
	push := newHold(u.t, u.home)
	push.inHook(u.repo+"/.git", "pre-push")
	u.startTask("--push")
	push.await()
}

func finishPublish(u *user, task *launchv1.Task) {
	u.recoup(0, "task", "watch", task.GetId())
	wantOneCommit(u, u.home+"/origin.git", task)
}

func beginHeldCommit(u *user) {
	task := u.recoup(0, u.runArgs(loggedTurn)...).task()
	commit := newHold(u.t, u.home)
	commit.inHook(u.repo+"/.git", "pre-commit")
	u.command("recoup", "task", "commit", task.GetId()).start()
	commit.await()
}

// finishCommit asks again, since a release need not have stored what was asked of it.
func finishCommit(u *user, task *launchv1.Task) {
	u.recoup(0, "task", "commit", task.GetId())
	wantOneCommit(u, u.repo, task)
}

// wantOneCommit wants the work of loggedTurn on the task's branch in a repository.
func wantOneCommit(u *user, repo string, task *launchv1.Task) {
	u.t.Helper()
	branch := task.GetSources()[0].GetCheckout().GetBranch()
	if count := testenv.Sh(u.t, repo, "git rev-list --count main.."+branch); count != "1" {
		u.t.Errorf("%s has %s commits on %s, want 1", repo, count, branch)
	}
	if log := testenv.Sh(u.t, repo, "git show "+branch+":log"); log != "first\nagent" {
		u.t.Errorf("the committed log is %q", log)
	}
}

// prepareAttach makes a task, a library and a folder, and returns the command that attaches them.
func prepareAttach(u *user) []string {
	u.newProject("library")
	u.sh("mkdir ../notes; echo mine >../notes/note")
	return attachArgs(u.recoup(0, u.runArgs(loggedTurn)...).task())
}

func attachArgs(task *launchv1.Task) []string {
	return []string{"task", "attach", task.GetId(), "--repo", "../library", "--folder", "../notes", "--json"}
}

// beginHeldAttach holds an attach that has made the library's branch and worktree.
func beginHeldAttach(u *user) {
	setup := newHold(u.t, u.home)
	u.command("recoup", append(prepareAttach(u), "--setup", setup.command())...).start()
	setup.await()
}

func finishUndoneAttach(u *user, task *launchv1.Task) {
	testenv.Eventually(u.t, "the attach is undone", func() bool {
		return u.sh("git -C ../library branch --list 'recoup/*'") == "" && !exists(task.GetRootPath()+"/library")
	})
	if sources := u.recoup(0, "task", "show", task.GetId(), "--json").task().GetSources(); len(sources) != 1 {
		u.t.Errorf("the task's sources are %v, want only the first", sources)
	}
	finishKeptAttach(u, u.recoup(0, attachArgs(task)...).task())
}

// crashStoredAttach dies just after the task's row has got the new sources.
func crashStoredAttach(u *user) {
	attach := prepareAttach(u)
	u.crashAt("1 after step JOB_STEP_ADOPT")
	u.command("recoup", attach...).start()
}

func finishKeptAttach(u *user, task *launchv1.Task) {
	prompt := u.recoup(0, "task", "prompt", task.GetId(), "read library/old ;; read notes/note", "--json").printed("\nold\nmine\n")
	if sources := prompt.task().GetSources(); len(sources) != 3 {
		u.t.Errorf("the task's sources are %v, want three", sources)
	}
	// A launch would make a worktree again that had wrongly been rolled back.
	if said := prompt.stderr.String(); strings.Contains(said, "Healed") || strings.Contains(said, "Made ") {
		u.t.Errorf("the sources were not on disk:\n%s", said)
	}
	wantFile(u.t, "first\nagent\n", task.GetSources()[0].GetCheckout().GetPath(), "log")
}

// newProject makes a small repository in the user's home, and returns the user in it.
func (u *user) newProject(name string) *user {
	testenv.Sh(u.t, u.home, "git init -q --template= -b main "+name+"; cd "+name+"; echo first >log; echo old >old; git add .; git commit -qm first")
	return u.in(name)
}

// in returns the user in a folder of their home.
func (u *user) in(name string) *user {
	moved := *u
	moved.repo = filepath.Join(u.home, name)
	return &moved
}
