//go:build unix

package e2e

import (
	"database/sql"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"google.golang.org/protobuf/proto"
	_ "modernc.org/sqlite"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

func (u *user) killDaemon() {
	u.t.Helper()
	pid := regexp.MustCompile(`process (\d+)`).FindStringSubmatch(u.recoup(0, "daemon", "status").stdout.String())[1]
	testenv.Must(0, testenv.Must(os.FindProcess(testenv.Must(strconv.Atoi(pid))(u.t)))(u.t).Kill())(u.t)
}

func (u *user) awaitFile(name string) {
	u.t.Helper()
	testenv.Eventually(u.t, name+" exists", func() bool {
		_, err := os.Stat(filepath.Join(u.home, name))
		return err == nil
	})
}

func (u *user) awaitNoLease() {
	u.t.Helper()
	workspace := executorv1.NewWorkspaceServiceClient(u.dial())
	testenv.Eventually(u.t, "no lease is left", func() bool {
		held, err := workspace.ListLeases(u.t.Context(), &executorv1.ListLeasesRequest{})
		return err == nil && len(held.GetLeases()) == 0
	})
}

func TestAnAttachThatFailsAtAnyStepLeavesEverythingAsItWas(t *testing.T) {
	t.Parallel()
	const hang = "touch $HOME/staging; sleep 300"
	type attach func(args ...string) *process
	for step, fail := range map[string]func(*user, attach){
		"cloning": func(_ *user, attach attach) { attach("--repo", "file:///nowhere.git").exits(1) },
		"linking": func(_ *user, attach attach) {
			attach("--setup", "mv $HOME/more $HOME/less").exits(1).printed("there is no directory")
		},
		"the rescan": func(u *user, attach attach) {
			layouts := u.home + "/state/executor/layouts"
			attach("--setup", "mv "+layouts+" $HOME/aside").exits(1).printed("layouts")
			u.sh("mv " + u.home + "/aside " + layouts)
		},
		"the restart": func(u *user, attach attach) {
			u.sh("touch " + u.home + "/fussy")
			attach().exits(1).printed("did not start")
		},
		"the publication": func(u *user, attach attach) {
			db := testenv.Must(sql.Open("sqlite", u.home+"/state/launch/state.db?_pragma=busy_timeout(30000)"))(u.t)
			defer db.Close()
			testenv.Must(db.Exec(`CREATE TRIGGER refuse BEFORE INSERT ON task_events WHEN NEW.event LIKE '%"attached"%' BEGIN SELECT RAISE(ABORT, 'refused'); END`))(u.t)
			attach().exits(1).printed("refused")
		},
		"the client goes away": func(u *user, attach attach) {
			client := attach("--setup", hang)
			u.awaitFile("staging")
			_ = client.Process.Kill()
		},
		"the daemon is killed": func(u *user, attach attach) {
			client := attach("--setup", hang)
			u.awaitFile("staging")
			_ = client.Process.Signal(syscall.SIGSTOP) // Or it would try again.
			u.killDaemon()
		},
	} {
		t.Run(step, func(t *testing.T) {
			t.Parallel()
			u, other := newUser(t, "echo 1 >f"), testenv.Repo(t, "echo 2 >g")
			u.sh("cd " + u.home + "; mkdir notes more elsewhere")
			// The agent begins in the repository, with a sibling whose link is then pointed elsewhere.
			first := u.recoup(0, "run", "say The word is plum", "--agent", "cmd:test -e .git -o ! -e $HOME/fussy && echo $PWD >$HOME/where && testagent", "--json").task()
			id, root := first.GetId(), first.GetRootPath()
			before := u.recoup(0, "task", "attach", id, "--live", "--folder", u.home+"/notes", "--json").task()
			disk := func() string {
				return u.sh("cd " + root + "; ls -A; readlink notes; cat .recoup-task.json; cd " + other + "; git for-each-ref; git worktree list")
			}
			u.sh("ln -sfn " + u.home + "/elsewhere " + root + "/notes")
			was := disk()

			fail(u, func(args ...string) *process {
				return u.command("recoup", append([]string{"task", "attach", id, "--repo", other, "--folder", u.home + "/more"}, args...)...).start()
			})
			u.awaitNoLease()
			if now := disk(); now != was {
				t.Errorf("the disk had\n%s\nand has\n%s", was, now)
			}
			var after *launchv1.Task
			launch := launchv1.NewLaunchServiceClient(u.dial())
			testenv.Eventually(t, "the attach has left the queue", func() bool {
				after = testenv.Must(launch.GetTask(t.Context(), &launchv1.GetTaskRequest{TaskId: id}))(t).GetTask()
				return len(after.GetJobs()) == 0
			})
			if wasUnseen := step == "the daemon is killed"; wasUnseen != (after.GetFailedJob() != nil) {
				t.Errorf("the task shows the failed job %v", after.GetFailedJob())
			}
			// The position is checked in the background, and the suggested actions follow from it.
			after.FailedJob, after.Position = nil, before.GetPosition()
			after.Attention.SuggestedActions = before.GetAttention().GetSuggestedActions()
			if !proto.Equal(before, after) {
				t.Errorf("the task was %v, and is %v", before, after)
			}
			wantFile(t, first.GetWorkspacePath()+"\n", u.home, "where")
			u.recoup(0, "task", "prompt", id, "sh pwd").printed("\n" + first.GetWorkspacePath() + "\n")
		})
	}
}

func TestFilesAreReadOnlyWithinTheSources(t *testing.T) {
	t.Parallel()
	u := newUser(t, "echo inside >f; ln -s /etc/passwd out; mkdir d; touch d/e")
	u.sh("mkdir ../notes; echo noted >../notes/n")
	id := u.recoup(0, "run", "hi", "--agent", "cmd:testagent", "--repo", ".", "--folder", "../notes", "--json").task().GetId()
	workspaces := launchv1.NewTaskWorkspaceServiceClient(u.dial())
	for path, want := range map[string]string{"project/f": "inside\n", "notes/n": "noted\n", "project/out": "", ".recoup-task.json": "", "../../daemon.log": "", u.repo + "/f": ""} {
		resp, err := workspaces.ReadTaskFile(t.Context(), &launchv1.ReadTaskFileRequest{TaskId: id, Path: []byte(path)})
		if string(resp.GetContent()) != want || (want == "") != apierr.Is(err, apierr.Forbidden) {
			t.Errorf("%s gave %v, %v", path, resp, err)
		}
	}
	listed := testenv.Must(workspaces.ListTaskFiles(t.Context(), &launchv1.ListTaskFilesRequest{TaskId: id, Path: []byte("project/d")}))(t).GetEntries()
	if len(listed) != 1 || string(listed[0].GetName()) != "e" {
		t.Errorf("the directory has %v", listed)
	}
}
