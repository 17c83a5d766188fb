package e2e

import (
	"database/sql"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"
	"google.golang.org/protobuf/encoding/protojson"
	_ "modernc.org/sqlite"

	"github.com/recoup/recoup/internal/testenv"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

var keepState = flag.String("keep-state", "", "write this build's state to testdata/released/`NAME`.tar.gz, for every later one to open")

// releasedHome is fixed, since state holds absolute paths.
const releasedHome = "/tmp/recoup-released"

func releasedUser(t *testing.T) *user {
	lock := flock.New(releasedHome + ".lock")
	testenv.Must(0, lock.Lock())(t)
	testenv.Sh(t, "/", "rm -rf "+releasedHome+"; mkdir "+releasedHome)
	u := &user{t: t, env: userEnv(t, releasedHome), home: releasedHome, repo: releasedHome + "/project"}
	t.Cleanup(func() {
		tearDown(u.env, t.Error)
		os.RemoveAll(releasedHome)
		lock.Close()
	})
	return u
}

func TestKeepState(t *testing.T) {
	if *keepState == "" {
		t.Skip("-keep-state NAME makes a new fixture")
	}
	u := releasedUser(t)
	testenv.Sh(t, u.home, "git init -q --template= -b main project; cd project; echo 41 >answer; git add .; git commit -qm first")
	agent := []string{"--agent", "cmd:testagent"}
	u.recoup(0, append([]string{"run", "say remember the walnut", "--label", "is=done"}, agent...)...)
	u.recoup(1, append([]string{"run", "say relaunched", "--repo", ".#typo", "--label", "is=failed"}, agent...)...)
	waiting := u.recoup(3, append([]string{"run", "write mine uncommitted", "--gate", "grep 42 answer", "--with", "echo 42 >answer", "--label", "is=waiting", "--json"}, agent...)...).task()
	u.recoup(0, "task", "prompt", waiting.GetId(), "say the next turn", "--detach")
	u.recoup(0, "fix", "--with", "echo fixed >answer", "--yes", "--", "grep fixed answer")
	u.recoup(0, "daemon", "stop")

	// The run and its freeze would else have expired by the time that it is opened.
	const never = "2200-01-01T00:00:00Z"
	db := testenv.Must(sql.Open("sqlite", u.home+"/state/recovery/state.db"))(t)
	testenv.Must(db.ExecContext(t.Context(), "UPDATE runs SET record = json_replace(record, '$.confirm_by', $1)", never))(t)
	db.Close()
	archive := testenv.Must(filepath.Abs("testdata/released/" + *keepState + ".tar.gz"))(t)
	testenv.Sh(t, u.home, `sed -i 's/"expires":"[^"]*"/"expires":"`+never+`"/' state/executor/leases.json
		tar -czf `+archive+` --owner=0 --group=0 --numeric-owner --exclude daemon.log project state`)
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
			// With new times on its files, nothing is past its retention.
			testenv.Sh(t, u.home, "tar -xzmpf "+testenv.Must(filepath.Abs(archive))(t)+" --no-same-owner")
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

			var ended recoveryv1.ListFinishedRunsResponse
			testenv.Must(0, protojson.Unmarshal([]byte(u.recoup(0, "recovery", "list", "--finished", "--json").stdout.String()), &ended))(t)
			u.recoup(0, "recovery", "undo", ended.GetRuns()[0].GetAttemptId())
			wantFile(t, "41\n", u.repo, "answer")
		})
	}
}
