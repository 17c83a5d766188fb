package e2e

import (
	"slices"

	"github.com/recoup/recoup/internal/testenv"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

// The work here is what only a release with a queue of jobs can leave behind.

func (u *user) taskOf(work string) *launchv1.Task { return u.tasks("--label", "is="+work)[0] }

// beginLimitedTurn waits for a usage limit that ends in six days.
func beginLimitedTurn(u *user) {
	u.sh("echo $(($(date +%s) + 6 * 86400)) >../account")
	u.recoup(0, u.runArgs(loggedTurn, "--agent", "cmd:testagent -account "+u.home+"/account", "--max-wait", "168h", "--detach")...)
	testenv.Eventually(u.t, "the task waits", func() bool { return u.taskOf("limit").GetWakeAt() != nil })
}

func finishLimitedTurn(u *user, task *launchv1.Task) {
	u.sh("rm ../account")
	// Once the six days are over, the task goes on by itself, and this is refused.
	_ = u.command("recoup", "task", "recover", task.GetId(), "retry").Run()
	finishLoggedTurn(u, task)
}

func finishLoggedTurn(u *user, task *launchv1.Task) {
	task = u.recoup(0, "task", "watch", task.GetId(), "--json").task()
	wantFile(u.t, "first\nagent\n", task.GetWorkspacePath(), "log")
}

func beginTurnAfterLimit(u *user) {
	u.recoup(0, u.runArgs(loggedTurn, "--after", u.taskOf("limit").GetId(), "--detach")...)
}

func beginTwoTurns(u *user) {
	task := u.recoup(0, u.runArgs(loggedTurn)...).task()
	u.recoup(0, "task", "prompt", task.GetId(), "sh echo second >>log; git commit -qam second; rm old")
}

func finishByRewinding(u *user, task *launchv1.Task) {
	u.recoup(0, "task", "rewind", task.GetId())
	wantFirstTurnOnly(u, task)
}

func wantFirstTurnOnly(u *user, task *launchv1.Task) {
	if got := testenv.Sh(u.t, task.GetWorkspacePath(), "cat log; git log --format=%s; git status --porcelain"); got != "first\nagent\nfirst\n M log" {
		u.t.Errorf("the worktree has\n%s", got)
	}
}

// crashRewind dies with the files put back, and the branch not yet.
func crashRewind(u *user) {
	beginTwoTurns(u)
	id := u.taskOf("rewind").GetId()
	u.crashAt("1 before rewind: move the branch")
	u.command("recoup", "task", "rewind", id).start()
}

func finishCutRewind(u *user, task *launchv1.Task) {
	u.recoup(0, "task", "watch", task.GetId())
	wantFirstTurnOnly(u, task)
}

func beginRemoved(u *user) {
	u.recoup(0, "task", "rm", "--force", u.recoup(0, u.runArgs(loggedTurn)...).task().GetId())
}

func finishByRestoring(u *user, _ *launchv1.Task) {
	task := u.tasks("--removed")[0]
	u.recoup(0, "task", "restore", task.GetId())
	branch := task.GetSources()[0].GetCheckout().GetBranch() + "-restored"
	if log := u.sh("git show " + branch + ":log; git branch -qD " + branch); log != "first\nagent" {
		u.t.Errorf("the restored log is %q", log)
	}
}

func beginRule(u *user) {
	task := u.recoup(3, u.runArgs("run touch one")...).task()
	u.recoup(0, "task", "answer", task.GetId(), "always", "--for", "repo")
	u.recoup(0, "task", "watch", task.GetId())
}

func finishUnasked(u *user, task *launchv1.Task) {
	u.recoup(0, "task", "prompt", task.GetId(), "run touch two")
	wantFile(u.t, "", task.GetWorkspacePath(), "two")
}

func beginUnconfirmedConflict(u *user) {
	task := u.recoup(0, u.runArgs(loggedTurn, "--gate", "true", "--with", keepBothSides+" log")...).task()
	u.sh("echo base >>log; git commit -qam base")
	u.recoup(3, "task", "sync", task.GetId())
}

func finishUnconfirmedConflict(u *user, task *launchv1.Task) {
	u.recoup(3, "task", "watch", task.GetId())
	u.recoup(0, "recovery", "confirm", task.GetRunId())
	u.recoup(0, "task", "watch", task.GetId())
	wantFile(u.t, "first\nagent\nbase\n", task.GetWorkspacePath(), "log")
}

// crashLanding dies with the branch moved, and the user's files not yet. It only adds a file,
// since one that comes out of an archive has new times, and so passes for edited after the crash.
func crashLanding(u *user) {
	task := u.recoup(0, u.runArgs("sh echo landed >new")...).task()
	u.crashAt("1 before move: write a file")
	u.command("recoup", "task", "land", task.GetId()).start()
}

func finishLanding(u *user, task *launchv1.Task) {
	task = u.recoup(0, "task", "watch", task.GetId(), "--json").task()
	isMain := func(l *launchv1.Landing) bool { return l.GetCommit() == u.sh("git rev-parse main") }
	if got := u.sh("cat new; git rev-list --count main; git status --porcelain"); got != "landed\n2" || !slices.ContainsFunc(task.GetLandings(), isMain) {
		u.t.Errorf("the checkout has\n%s\nand the task is %v", got, task)
	}
}
