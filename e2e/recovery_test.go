package e2e

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/server/rpc"
	"github.com/recoup/recoup/internal/testenv"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// dial starts the user's daemon, and connects to it as another program would.
func (u *user) dial() *grpc.ClientConn {
	u.t.Helper()
	conn := testenv.Must(rpc.Dial(rpc.Address{Socket: u.daemonSocket()}, rpc.Credentials{}))(u.t)
	u.t.Cleanup(func() { conn.Close() })
	return conn
}

// daemonSocket starts the daemon if need be.
func (u *user) daemonSocket() string {
	u.t.Helper()
	return regexp.MustCompile(`Socket +(.*)`).FindStringSubmatch(u.recoup(0, "daemon", "start").stdout.String())[1]
}

func (u *user) runRequest(failure *recoveryv1.Failure) *recoveryv1.StartRunRequest {
	return &recoveryv1.StartRunRequest{
		TaskId: "t1", Failure: failure,
		Target: &recoveryv1.Target{Directory: u.repo, Gate: &commonv1.Command{Line: "test -e mended"}},
		Policy: &recoveryv1.Policy{Fixer: &recoveryv1.Worker{Kind: &recoveryv1.Worker_Command{Command: &commonv1.Command{Line: "touch mended"}}}},
	}
}

func redGate(output string) *recoveryv1.Failure {
	return &recoveryv1.Failure{GateResult: &commonv1.CommandResult{Status: commonv1.CommandStatus_COMMAND_STATUS_FAILED, ExitCode: 1, Output: []byte(output)}}
}

func endOf(t *testing.T, recovery recoveryv1.RecoveryServiceClient, started *recoveryv1.StartRunResponse) (r *recoveryv1.Run) {
	t.Helper()
	for resp, err := range rpc.Messages(recovery.WatchRun(t.Context(), &recoveryv1.WatchRunRequest{RunId: started.GetRun().GetAttemptId()})) {
		r = testenv.Must(resp, err)(t).GetRun()
	}
	return r
}

func TestRunsThroughTheAPI(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	conn := u.dial()
	recovery := recoveryv1.NewRecoveryServiceClient(conn)
	start := func(req *recoveryv1.StartRunRequest) *recoveryv1.StartRunResponse {
		return testenv.Must(recovery.StartRun(t.Context(), req))(t)
	}

	for _, class := range []recoveryv1.FailureClass{
		recoveryv1.FailureClass_FAILURE_CLASS_PROVIDER_AUTH, recoveryv1.FailureClass_FAILURE_CLASS_SECRET_RISK, recoveryv1.FailureClass_FAILURE_CLASS_SANDBOX_FAIL,
	} {
		req := u.runRequest(&recoveryv1.Failure{FailureClass: class})
		req.Policy.AutoConfirm = true
		if r := endOf(t, recovery, start(req)); r.GetState() != recoveryv1.RunState_RUN_STATE_ESCALATED || r.GetFreezeEventUtc() != nil || len(r.GetAttempts()) > 0 {
			t.Errorf("%v did not escalate at once: %v", class, r)
		}
	}

	first := start(u.runRequest(redGate("FAIL in 0.2s at /tmp/a1")))
	if again := start(u.runRequest(redGate("FAIL in 3.5s at /tmp/b2"))); !again.GetExisting() || again.GetRun().GetAttemptId() != first.GetRun().GetAttemptId() {
		t.Errorf("the same failure started a second run: %v", again)
	}
	u.recoup(0, "recovery", "cancel", first.GetRun().GetAttemptId())

	req := u.runRequest(redGate("FAIL"))
	req.Policy.ConfirmTimeout = durationpb.New(time.Millisecond)
	if r := endOf(t, recovery, start(req)); r.GetState() != recoveryv1.RunState_RUN_STATE_CANCELLED || !strings.Contains(r.GetEnding().GetReason(), "nobody confirmed") {
		t.Errorf("a run that waited too long is %v", r)
	}
	if left := testenv.Must(executorv1.NewWorkspaceServiceClient(conn).ListLeases(t.Context(), &executorv1.ListLeasesRequest{}))(t); len(left.GetLeases()) > 0 {
		t.Errorf("still frozen: %v", left)
	}
	if status := u.sh("git status --porcelain"); status != "" {
		t.Errorf("the workspace changed: %s", status)
	}
}

func TestActiveRunsOverHTTP(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.env = u.env.With("RECOUP_TOKEN=write-token", "RECOUP_READ_TOKEN=read-token")
	server := u.command("recoup", "serve", "--http", "127.0.0.1:0").start()
	server.prints("serving HTTP")
	url := "http://" + regexp.MustCompile(`"http_address":"(.*?)"`).FindStringSubmatch(server.stderr.String())[1] + "/api/code-operator/recovery/runs"
	want := func(method, query, token string, status int, pattern string) {
		t.Helper()
		req := testenv.Must(http.NewRequestWithContext(t.Context(), method, url+query, nil))(t)
		req.Header.Set("Authorization", "Bearer "+token)
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		if body := testenv.Must(io.ReadAll(resp.Body))(t); resp.StatusCode != status || !regexp.MustCompile(pattern).Match(body) {
			t.Errorf("%s %s gave %d %s, want %d %s", method, query, resp.StatusCode, body, status, pattern)
		}
	}

	started := testenv.Must(recoveryv1.NewRecoveryServiceClient(u.dial()).StartRun(t.Context(), u.runRequest(redGate("FAIL"))))(t)
	id := started.GetRun().GetAttemptId()
	u.recoup(3, "recovery", "watch", id)
	for _, query := range []string{"", "?task_id=", "?task_id=t1"} {
		want("GET", query, "read-token", 200, `^\{"runs":\[\{"attempt_id":"`+id+`","task_id":"t1","state":"awaiting_human_confirm",`+
			`"branch":"propose_review_apply_rerun","failure_class":"gate_fail","locked_files":\["`+regexp.QuoteMeta(u.repo)+`"\],"pre_snapshot_ids":\["\w+"\],`+
			`"freeze_event_utc":"20[^"]*Z","next_action":"wait for a person[^"]*"\}\],"count":1,"by_state":\{"awaiting_human_confirm":1\}\}`)
	}
	want("GET", "?task_id=t2", "write-token", 200, `^\{"runs":\[\],"count":0,"by_state":\{\}\}`)
	want("GET", "", "", 401, "Bearer")
	want("GET", "", "wrong", 401, "Bearer")
	for _, query := range []string{"?task_id=a%20b", "?task_id=%zz", "?task_id=a&task_id=b", "?taskid=t1", "?page_token=x"} {
		want("GET", query, "read-token", 422, `"error"`)
	}
	for _, method := range []string{"POST", "PUT", "DELETE"} {
		want(method, "", "write-token", 405, "")
	}
}

// smallDisk returns a directory on a file system of its own.
func smallDisk(t testing.TB, size string) string {
	t.Helper()
	dir := testenv.Dir(t)
	if exec.Command("mount", "-t", "tmpfs", "-o", "size="+size, "tmpfs", dir).Run() != nil {
		testenv.Missing(t, "the right to mount a tmpfs")
	}
	t.Cleanup(func() { _ = exec.Command("umount", "--lazy", dir).Run() })
	return dir
}

func TestAFullDiskStopsARunBeforeAnythingChanges(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t, "12m")
	u := newUser(t, "echo 41 >answer")
	u.env = u.env.With("RECOUP_HOME=" + filepath.Join(disk, "state"))
	fails := func() {
		t.Helper()
		r := u.recoup(1, "fix", "--with", "echo 42 >answer", "--yes", "--json", "--", "grep 42 answer").run()
		if r.GetEnding().GetFault().GetCategory() != apierr.DiskFull || len(r.GetLockedFiles()) > 0 {
			t.Errorf("the run ended as %v", r)
		}
		wantFile(t, "41\n", u.repo, "answer")
	}
	u.sh("head -c 20000000 /dev/urandom >big")
	fails() // In the snapshot.
	u.sh("echo big >.gitignore")
	fails() // In the scratch copy.
	u.sh("rm big")
	u.recoup(0, "fix", "--with", "echo 42 >answer", "--yes", "--", "grep 42 answer")
}

// Here the databases and the workspace share the disk, and it fills up between a confirmation and its apply.
func TestADiskThatFillsUpLosesNothing(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t, "16m")
	u := newUser(t, "echo 41 >answer")
	u.env = u.env.With("RECOUP_HOME=" + filepath.Join(disk, "state"))
	task := u.recoup(3, "run", "write mine precious", "--agent", "cmd:testagent", "--json", "--gate", "grep -q 42 answer", "--with", "echo 42 >answer; head -c 2M /dev/zero >large").task()
	fill := func(room string) { u.sh("cd " + disk + "; cat /dev/zero >>filler || truncate -s -" + room + " filler") }

	fill("0")
	u.recoup(1, "run", "say "+strings.Repeat("long ", 20_000), "--agent", "cmd:testagent", "--detach").printed("the disk is full")
	fill("1M")
	u.recoup(0, "recovery", "confirm", task.GetRunId(), "--detach")
	testenv.Eventually(t, "the run meets the full disk", func() bool {
		log, _ := os.ReadFile(filepath.Join(disk, "state/daemon.log"))
		return strings.Contains(string(log), "disk is full") && strings.Contains(string(log), "ApplyPatch")
	})
	u.sh("rm " + disk + "/filler")
	u.command("recoup", "task", "watch", task.GetId()).start().exits(1)
	wantFile(t, "41\n", task.GetWorkspacePath(), "answer")
	wantFile(t, "precious\n", task.GetWorkspacePath(), "mine")

	retried := u.recoup(3, "task", "recover", task.GetId(), "retry", "--json").task()
	u.recoup(0, "recovery", "confirm", retried.GetRunId())
	if left := testenv.Sh(t, task.GetWorkspacePath(), "git status --porcelain"); left != "M answer\n?? large\n?? mine" {
		t.Errorf("the workspace has %q", left)
	}
}

func TestAnAgentsWriteThatDoesNotFitLeavesTheFile(t *testing.T) {
	t.Parallel()
	u, disk := newUser(t, ""), smallDisk(t, "16k")
	u.sh("echo the only copy >" + disk + "/notes")
	write := func(text string) *process {
		return u.recoup(0, "run", "write "+disk+"/notes "+text, "--agent", "cmd:testagent", "--folder", disk)
	}
	write(strings.Repeat("long", 10_000)).printed("no space left")
	wantFile(t, "the only copy\n", disk, "notes")
	write("short")
	wantFile(t, "short\n", disk, "notes")
}
