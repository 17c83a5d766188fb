//go:build unix

package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/testenv"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// runbook is docs/runbook.md in the hands of an operator.
type runbook struct {
	*user
	// scripts and unused are the sections' commands, by heading.
	scripts, unused map[string]string
}

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

func openRunbook(u *user) *runbook {
	b := &runbook{user: u, scripts: map[string]string{}}
	for section := range strings.SplitSeq(string(testenv.Must(os.ReadFile("../docs/runbook.md"))(u.t)), "\n## ") {
		heading, _, _ := strings.Cut(section, "\n")
		for _, block := range shellBlock.FindAllStringSubmatch(section, -1) {
			b.scripts[heading] += block[1]
		}
	}
	b.unused = maps.Clone(b.scripts)
	delete(b.unused, "Connect")
	return b
}

// follow runs a section's commands with some variables, and reads what they print into reply, unless that is nil.
func (b *runbook) follow(heading string, reply proto.Message, variables ...string) {
	b.t.Helper()
	if b.scripts[heading] == "" {
		b.t.Fatalf("the runbook has no commands under %q", heading)
	}
	delete(b.unused, heading)
	p := b.command("sh", "-euc", b.scripts["Connect"]+b.scripts[heading])
	p.Env = b.env.With(variables...)
	if p.start().exits(0); reply != nil {
		testenv.Must(0, protojson.Unmarshal([]byte(p.stdout.String()), reply))(b.t)
	}
}

func TestRunbook(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "grpcurl")
	testenv.Need(t, "openssl")
	u := newNPMUser(t, "11")
	u.atHome(testenv.Must(filepath.Abs("../deploy/k8s/dev/secrets.sh"))(t) + " secrets; git clone -q --bare " + u.repo + " app.git")
	secrets := u.home + "/secrets/"
	u.env = u.env.With("RECOUP_TOKEN=write-token", "RECOUP_TLS_CA="+secrets+"ca.crt")
	listening := u.serve("recoup", "serve", "--roots", u.home, "--tls-cert", secrets+"launch.crt", "--tls-key", secrets+"launch.key").address
	address := strings.Replace(listening, "127.0.0.1", "tls://localhost", 1)
	u.env = u.env.With("RECOUP_SERVER="+address, "RECOUP_RECOVERY_SERVER="+address)
	book := openRunbook(u.user)

	job := []string{"run", "write answer 41", "--agent", "cmd:testagent", "--json", "--repo"}
	redTask := func() *launchv1.Task {
		return u.recoup(3, append(job, "file://"+u.home+"/app.git", "--gate", "grep 42 answer", "--with", "echo 42 >answer")...).task()
	}
	mended, cancelled, broken := redTask(), redTask(), redTask()

	var active recoveryv1.ListActiveRunsResponse
	book.follow("List runs", &active)
	if runs := active.GetRuns(); len(runs) != 3 || runs[2].GetAttemptId() != mended.GetRunId() || !slices.Contains(runs[2].GetLockedFiles(), mended.GetWorkspacePath()) {
		t.Errorf("the active runs are %v", runs)
	}

	confirm := func(task *launchv1.Task) {
		var read recoveryv1.GetRunResponse
		book.follow("Read a run", &read, "RUN="+task.GetRunId())
		book.follow("Confirm a fix", nil, "RUN="+task.GetRunId(), "PROPOSAL="+read.GetRun().GetAttempts()[0].GetProposal().GetId())
	}
	confirm(mended)
	wantFile(t, "42\n", mended.GetWorkspacePath(), "answer")
	u.recoup(0, "task", "watch", mended.GetId())

	book.follow("Cancel a run", nil, "RUN="+cancelled.GetRunId())
	testenv.Eventually(t, "the run is cancelled and thawed", func() bool {
		var read recoveryv1.GetRunResponse
		book.follow("Read a run", &read, "RUN="+cancelled.GetRunId())
		return read.GetRun().GetState() == recoveryv1.RunState_RUN_STATE_CANCELLED && len(read.GetRun().GetLockedFiles()) == 0
	})
	wantFile(t, "41\n", cancelled.GetWorkspacePath(), "answer")

	var thawed recoveryv1.BreakFreezeResponse
	book.follow("Break a freeze", &thawed, "RUN="+broken.GetRunId())
	if !slices.Contains(thawed.GetThawedPaths(), broken.GetWorkspacePath()) {
		t.Errorf("it thawed %q, want %s", thawed.GetThawedPaths(), broken.GetWorkspacePath())
	}
	u.recoup(1, "recovery", "watch", broken.GetRunId()).printed("was broken")
	wantFile(t, "41\n", broken.GetWorkspacePath(), "answer")

	u.damage("rm $agent/lib.js")
	book.follow("Repair a cache", nil, "TASK="+mended.GetId(), "PACKAGE="+u.agent.Spec())
	if _, err := os.Stat(u.tree()); !os.IsNotExist(err) {
		t.Errorf("the damaged tree is still there: %v", err)
	}

	typo := u.recoup(1, append(job, "file://"+u.home+"/app.git#maim")...).task()
	var failed launchv1.ListTasksResponse
	book.follow("Find a failed launch", &failed)
	if tasks := failed.GetTasks(); len(tasks) == 0 || tasks[0].GetId() != typo.GetId() {
		t.Fatalf("the failed tasks are %v", tasks)
	}
	book.follow("Recover a launch", nil, "TASK="+typo.GetId(), "STAMP="+failed.GetTasks()[0].GetActiveError().GetStamp())
	wantFile(t, "41\n", u.recoup(0, "task", "watch", typo.GetId(), "--json").task().GetWorkspacePath(), "answer")

	for heading := range book.unused {
		t.Errorf("nothing runs the commands under %q", heading)
	}
}
