package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"github.com/recoup/recoup/internal/testenv"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

// releasedHome is fixed, since state holds absolute paths.
const releasedHome = "/tmp/recoup-released"

func releasedUser(t *testing.T) *user {
	takeFixedDir(t, releasedHome)
	u := &user{t: t, env: userEnv(t, releasedHome), home: releasedHome, repo: releasedHome + "/project"}
	// A checkpoint knows its own age, and must outlast the fixture. A sealed variable must not, as after a reboot.
	u.env = u.env.With("RECOUP_CHECKPOINT_DAYS=60000", "XDG_RUNTIME_DIR="+testenv.Dir(t))
	t.Cleanup(func() { tearDown(u.env, t.Error) })
	return u
}

// takeFixedDir gives a test an empty directory at a path that tests take turns with, in this process and in others.
func takeFixedDir(t *testing.T, dir string) {
	lock := flock.New(dir + ".lock")
	testenv.Must(0, lock.Lock())(t)
	t.Cleanup(func() {
		os.RemoveAll(dir)
		lock.Close()
	})
	testenv.Sh(t, "/", "rm -rf "+dir+"; mkdir "+dir)
}

// unpack fills the user's home from a fixture. With new times on its files, nothing is past its retention.
func (u *user) unpack(archive string) {
	testenv.Sh(u.t, u.home, "tar -xzmpf "+testenv.Must(filepath.Abs(archive))(u.t)+" --no-same-owner")
}

func TestEveryReleasedStateOpensAndResumes(t *testing.T) {
	t.Parallel()
	archives := testenv.Must(filepath.Glob("testdata/released/*.tar.gz"))(t)
	if len(archives) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, archive := range archives {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			u := releasedUser(t)
			u.unpack(archive)
			tasks := map[string]*launchv1.Task{}
			for _, task := range u.tasksIn("completed,failed,awaiting_confirmation") {
				tasks[task.GetSpec().GetLabels()["is"]] = task
			}
			waiting := tasks["waiting"]
			u.recoup(0, "recovery", "confirm", waiting.GetRunId(), "--json")
			u.recoup(0, "task", "watch", waiting.GetId()).printed("the next turn")
			wantFile(t, "42\n", waiting.GetWorkspacePath(), "answer")
			wantFile(t, "uncommitted\n", waiting.GetWorkspacePath(), "mine")

			u.recoup(0, "task", "recover", tasks["failed"].GetId(), "retry_default").printed("\nrelaunched\n")
			u.recoup(0, "task", "prompt", tasks["done"].GetId(), "say again")
			testenv.Sh(t, u.home, "grep -q 'remember the walnut' prompts.log")

			u.recoup(0, "recovery", "undo", u.finishedRuns()[0].GetAttemptId())
			wantFile(t, "41\n", u.repo, "answer")

			testenv.Eventually(t, "no spare is left", func() bool { return !strings.Contains(u.sh("git worktree list"), "detached") })
		})
	}
}
