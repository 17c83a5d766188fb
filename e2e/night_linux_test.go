package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

// TestANightInMiniature starts 20 tasks and walks away. Their agent crashes, stalls, overloads
// and reaches limits, and their daemon is killed. Nobody follows them, or supplies anything.
func TestANightInMiniature(t *testing.T) {
	t.Parallel()
	u := newUser(t, "echo 1 >f")
	config := filepath.Join(u.home, "config.yaml")
	testenv.Must(0, os.WriteFile(config, []byte("keep_going: true\nnotify: cat >>events\n"), 0o600))(t)
	u.env = u.env.With("RECOUP_CONFIG="+config, fmt.Sprint("RECOUP_AGENT=cmd:testagent -resumes -chaos ", *seed))

	doomed := map[int]struct {
		order string
		cause commonv1.FailureCategory
	}{
		7:  {`error {"code":-32603,"message":"Internal error","data":{"errorKind":"billing_error"}}`, apierr.AgentNoCredit},
		13: {`error {"code":-32000,"message":"Authentication required"}`, apierr.AgentAuthRequired},
	}
	causes := map[string]commonv1.FailureCategory{}
	for n := range 20 {
		prompt := fmt.Sprintf("once-%d.\nwrite a %[1]d\n%s\nwrite b %[1]d\nwrite c %[1]d", n, doomed[n].order+" ")
		// The gate needs a variable that only this command has.
		task := u.recoup(0, "run", prompt, "--env", "LAST=c", "--gate", `test -e "$LAST"`, "--stall-timeout", "5s", "--retries", "20", "-d", "--json").task()
		causes[task.GetId()] = doomed[n].cause
	}

	r, kills := rand.New(rand.NewPCG(*seed, 0)), 0
	isOpen := func(t *launchv1.Task) bool { return len(t.GetJobs())+len(t.GetNotices()) > 0 }
	tasks := u.tasks()
	for deadline := time.Now().Add(*patience); slices.ContainsFunc(tasks, isOpen); tasks = u.tasks() {
		if time.Now().After(deadline) {
			t.Fatalf("the night has no end:\n%s", &u.recoup(0, "task", "list").stdout)
		}
		time.Sleep(time.Duration(r.IntN(3000)) * time.Millisecond) // The point is to land anywhere.
		if kills < 4 {
			kills++
			u.killDaemon()
			testenv.Eventually(t, "the daemon is gone", func() bool { return u.command("recoup", "daemon", "status").Run() != nil })
		}
	}

	tries := 0
	for _, task := range tasks {
		want := causes[task.GetId()]
		if got := task.GetActiveError().GetCategory(); got != want || want == 0 && task.GetState() != launchv1.TaskState_TASK_STATE_COMPLETED {
			t.Errorf("%q is %v: %v", task.GetTitle(), task.GetState(), task.GetActiveError())
		}
		tries += int(task.GetTries().GetFailed())
	}
	t.Logf("seed %d: %d kills, %d failed tries", *seed, kills, tries)
	if len(tasks) != 20 || tries < 20 {
		t.Errorf("there are %d tasks, which had %d failed tries", len(tasks), tries)
	}
	prompts := testenv.Must(os.ReadFile(u.env.Get("AGENT_LOG")))(t)
	marks := promptMark.FindAll(prompts, -1)
	slices.SortFunc(marks, bytes.Compare)
	if len(slices.CompactFunc(slices.Clone(marks), bytes.Equal)) != len(marks) {
		t.Errorf("a prompt arrived twice: %s", marks)
	}
	wantEachToldOnce(t, filepath.Join(u.home, "events"), len(tasks)-kills)
}

// wantEachToldOnce allows for a notice that a kill has cut off.
func wantEachToldOnce(t *testing.T, path string, atLeast int) {
	told := map[string]bool{}
	for line := range strings.Lines(string(testenv.Must(os.ReadFile(path))(t))) {
		var notice struct {
			Event  string `json:"event"`
			TaskID string `json:"task_id"`
		}
		testenv.Must(0, json.Unmarshal([]byte(line), &notice))(t)
		if notice.Event == "needs_person" || notice.Event != "waiting" && told[notice.TaskID] {
			t.Errorf("the user was told %s", line)
		}
		told[notice.TaskID] = told[notice.TaskID] || notice.Event != "waiting"
	}
	if len(told) < atLeast {
		t.Errorf("the user was told of only %d tasks", len(told))
	}
}
