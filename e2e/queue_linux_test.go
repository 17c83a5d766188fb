package e2e

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

// TestTwelveTasksLand starts them together on this project's own history, and kills their daemon at random.
// Three conflict, two are green alone and red together, and one cannot be healed.
func TestTwelveTasksLand(t *testing.T) {
	t.Parallel()
	if exec.Command(testenv.Need(t, "git"), "cat-file", "-e", releasedCommit+"^{commit}").Run() != nil {
		t.Skipf("git's history does not have the release, %.7s; fetch it", releasedCommit)
	}
	u := newUser(t, "")
	u.sh("git fetch -q --update-shallow " + testenv.Sh(t, ".", "git rev-parse --path-format=absolute --git-common-dir") + " " + releasedCommit + "; git reset -q --hard FETCH_HEAD")
	for _, name := range []string{"GOCACHE", "GOMODCACHE"} {
		u.env = u.env.With(name + "=" + testenv.Sh(t, ".", "go env "+name))
	}

	const dir, gate, doomed = "internal/clip", "go build -trimpath -buildvcs=false ./internal/clip", 5
	// The gate waits, so that all have started from the same commit before any lands.
	waitingGate := "until test -e $HOME/go; do sleep 0.1; done; " + gate
	for n := range 12 {
		order, fixer := fmt.Sprintf(`printf 'package clip\n\nconst own%d = 1\n' >own%[1]d.go`, n), "true"
		switch n {
		case 0, 1, 2:
			order = fmt.Sprintf("grep -q last%d clip.go || echo 'const last%[1]d = 1' >>clip.go", n)
			fixer = keepBothSides + " " + dir + "/clip.go"
		case 3, 4:
			order = fmt.Sprintf(`printf 'package clip\n\nconst twin = 1\n' >own%d.go`, n)
			fixer = fmt.Sprintf("sed -i s/twin/twin%d/ %s/own%[1]d.go", n, dir)
		case doomed:
			order = "echo 'not Go' >broken.go"
		}
		u.recoup(0, "run", "sh cd "+dir+"; "+order, "--agent", "cmd:testagent -resumes", "--gate", waitingGate, "--with", fixer,
			"--land", "--yes", "--keep-going", "--label", fmt.Sprint("n=", n), "-d")
	}
	testenv.Eventually(t, "all are at their gates", func() bool {
		return !slices.ContainsFunc(u.tasks(), func(t *launchv1.Task) bool { return t.GetState() != launchv1.TaskState_TASK_STATE_CHECKING })
	})
	u.sh("touch " + u.home + "/go")

	r, kills := rand.New(rand.NewPCG(*seed, 0)), 0
	tasks := u.tasks()
	for deadline := time.Now().Add(*patience); slices.ContainsFunc(tasks, func(t *launchv1.Task) bool { return len(t.GetJobs()) > 0 }); tasks = u.tasks() {
		if time.Now().After(deadline) {
			t.Fatalf("they never end:\n%s", &u.recoup(0, "task", "list").stdout)
		}
		time.Sleep(time.Duration(r.IntN(3000)) * time.Millisecond) // The point is to land anywhere.
		if kills < 6 {
			kills++
			u.killDaemon()
			testenv.Eventually(t, "the daemon is gone", func() bool { return u.command("recoup", "daemon", "status").Run() != nil })
		}
	}

	for _, task := range tasks {
		isDoomed := task.GetSpec().GetLabels()["n"] == fmt.Sprint(doomed)
		if task.GetLanded() == isDoomed || isDoomed && task.GetActiveError().GetCategory() != apierr.GateFailed {
			t.Errorf("%q is %v: %v", task.GetTitle(), task.GetState(), task.GetActiveError())
		}
	}
	tips := strings.Fields(u.sh("git reflog --grep-reflog=land --format=%H main"))
	made := u.sh("cd " + dir + "; cat *.go | grep -cE '^const (own|last|twin)'; git status --porcelain")
	if t.Logf("seed %d: %d kills", *seed, kills); len(tips) != 11 || made != "11" {
		t.Errorf("main has moved %d times, and has %s", len(tips), made)
	}
	for _, tip := range tips {
		u.sh("git checkout -q --detach " + tip)
		u.command("sh", "-c", gate).start().exits(0)
	}
}
