package e2e

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

const gitPassword = "medlar-and-sloe"

// gitServer serves a directory's repositories over HTTP, to the user "me".
func gitServer(t testing.TB, dir string) *httptest.Server {
	backend := &cgi.Handler{Path: testenv.Need(t, "git"), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=me"}, Stderr: io.Discard}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != gitPassword {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server
}

// wantNowhere wants a secret to be in no file below dir.
func wantNowhere(t testing.TB, secret, dir string) {
	t.Helper()
	testenv.Must(0, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); err == nil && entry.Type().IsRegular() && bytes.Contains(data, []byte(secret)) {
			t.Errorf("%s holds the secret", path)
		}
		return nil
	}))(t)
}

func TestARemoteThatNeedsCredentials(t *testing.T) {
	t.Parallel()
	u := newUser(t, "echo served >f")
	u.sh("git clone -q --bare . ../up.git")
	url := gitServer(t, filepath.Dir(u.repo)).URL + "/up.git"
	u.env = u.env.With("RECOUP_AGENT=cmd:testagent", "no_proxy=127.0.0.1")

	task := u.recoup(0, "run", "sh cat f; env ;; write g 1", "--repo", strings.Replace(url, "://", "://me:"+gitPassword+"@", 1), "--json").printed("\nserved\n").task()
	u.recoup(0, "task", "commit", task.GetId())
	u.recoup(0, "task", "push", task.GetId()).printed("Pushed")
	u.recoup(0, "daemon", "stop")
	wantNowhere(t, gitPassword, u.home)

	// What that task fetched is not another's to start from.
	wantFailure(t, u.recoup(1, "run", "hi", "--repo", url+"#main", "--json").task(), apierr.RemoteAuthFailed)

	u.sh(`printf '#!/bin/sh\nsleep 300\n' >../ask; chmod +x ../ask`)
	u.env = u.env.With("GIT_ASKPASS="+filepath.Join(u.repo, "../ask"), "RECOUP_GIT_TIMEOUT=300ms")
	wantFailure(t, u.recoup(1, "run", "hi", "--repo", url, "--json").task(), apierr.RemoteUnreachable, "credential helper")
}

func TestAFullDiskFailsALaunchCleanly(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t, "12m")
	u := newUser(t, "head -c 20000000 /dev/urandom >big")
	u.env = u.env.With("RECOUP_HOME=" + filepath.Join(disk, "state"))
	wantFailure(t, u.recoup(1, "run", "hi", "--agent", "cmd:testagent", "--json").task(), apierr.DiskFull)
	if left := u.sh("git branch --list 'recoup/*'; ls " + disk + "/state/tasks"); left != "" {
		t.Errorf("it left %s", left)
	}
}

func TestAHostThatIsGoneAndComesBack(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	control, host := "unix:"+u.home+"/c.sock", "unix:"+u.home+"/h.sock"
	u.command("recoup", "serve", "launch", "recovery", "--listen", control, "--executor", host, "--materializer", host, "--host-timeout", "1s").start().prints("serving")
	failed := u.recoup(1, "run", "say here now", "--agent", "cmd:testagent", "--server", control, "--json").task()
	wantFailure(t, failed, apierr.HostUnreachable)
	wantActions(t, failed, "retry")

	u.command("recoup", "serve", "executor", "materializer", "--listen", host).start().prints("serving")
	u.recoup(0, "task", "recover", failed.GetId(), "retry", "--server", control).printed("\nhere now\n")
}

func TestAnActionForAnotherSessionOrRowChangesNothing(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	fail := func() *launchv1.Task {
		return u.recoup(1, "run", "hi", "--agent", "cmd:testagent", "--repo", ".#typo", "--json").task()
	}
	mine, other, launch := fail(), fail(), launchv1.NewLaunchServiceClient(u.dial())
	for _, req := range []*launchv1.RecoverTaskRequest{
		{Stamp: other.GetActiveError().GetStamp()},
		{Stamp: mine.GetActiveError().GetStamp(), SessionId: other.GetId()},
		{Stamp: mine.GetActiveError().GetStamp(), TaskRepositoryId: other.GetSources()[0].GetId()},
	} {
		req.TaskId, req.Action = mine.GetId(), launchv1.RecoveryAction_RECOVERY_ACTION_RETRY_DEFAULT
		if _, err := launch.RecoverTask(t.Context(), req); !apierr.Is(err, apierr.Stale) && !apierr.Is(err, apierr.NotFound) {
			t.Errorf("%v gave %v", req, err)
		}
	}
	if now := testenv.Must(launch.GetTask(t.Context(), &launchv1.GetTaskRequest{TaskId: mine.GetId()}))(t).GetTask(); !proto.Equal(now, mine) {
		t.Errorf("the task was %v, and is %v", mine, now)
	}
}

func TestThirtyTwoLaunchesOnOneRepository(t *testing.T) {
	t.Parallel()
	u := newUser(t, "echo old >f")
	u.sh(`git clone -q --bare . ../up.git; git remote add origin ../up.git; git fetch -q
		git clone -q ../up.git ../other; cd ../other; echo new >f; git commit -qam new; git push -q`)
	u.env = u.env.With("GIT_TRACE=" + filepath.Join(u.home, "git.log"))
	// Two daemons, since the lock must hold across processes.
	second := *u
	second.env = u.env.With("RECOUP_HOME=" + filepath.Join(u.home, "second"))
	t.Cleanup(func() { tearDown(second.env, t.Error) })
	var runs []*process
	for i := range 32 {
		runs = append(runs, []*user{u, &second}[i%2].command("recoup", "run", fmt.Sprint("say ", i), "--agent", "cmd:testagent", "--repo", ".", "--json").start())
	}
	for _, run := range runs {
		wantFile(t, "new\n", run.exits(0).task().GetWorkspacePath(), "f")
	}
	if got := u.sh("git branch --list 'recoup/*' | wc -l; grep -c 'built-in: git fetch' " + u.home + "/git.log"); got != "32\n1" {
		t.Errorf("the branches and the fetches number %q", got)
	}
}

func TestAWorktreeHasItsLargeFiles(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "git-lfs")
	u := newUser(t, "git lfs install --local; git lfs track '*.bin'; echo large >a.bin")
	wantFile(t, "large\n", u.recoup(0, "run", "hi", "--agent", "cmd:testagent", "--json").task().GetWorkspacePath(), "a.bin")
}
