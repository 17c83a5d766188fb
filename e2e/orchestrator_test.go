package e2e

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/server/rpc"
	"github.com/recoup/recoup/internal/testenv"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

func TestLabelsDeadlinesAndRetention(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	run := func(status int, prompt string, flags ...string) *launchv1.Task {
		return u.recoup(status, append([]string{"run", prompt, "--agent", "cmd:testagent", "--json"}, flags...)...).task()
	}
	late := run(1, "hang", "--deadline", "2s", "--label", "team=web", "--label", "ci=7")
	wantFailure(t, late, apierr.DeadlineExceeded, "a retry has no deadline")
	wantActions(t, late, "retry")
	precious, idle := run(0, "write new mine", "--retention", "0s", "--label", "team=web"), run(0, "say hi", "--retention", "1s")
	if got := u.recoup(0, "task", "list", "--label", "team=web", "--state", "failed,queued").stdout.String(); strings.Count(got, " · testagent") != 1 || !strings.Contains(got, late.GetId()[:8]) {
		t.Errorf("the list is:\n%s", got)
	}

	testenv.Eventually(t, "a task with nothing to lose is removed", func() bool { return !strings.Contains(u.recoup(0, "task", "list").stdout.String(), idle.GetId()[:8]) })
	if _, err := os.Stat(idle.GetWorkspacePath()); err == nil {
		t.Error("its workspace is left")
	}
	testenv.Eventually(t, "a task with work says why it stays", func() bool {
		return strings.Contains(u.recoup(0, "task", "watch", precious.GetId()).stderr.String(), "retention is over, but the task stays")
	})
	wantFile(t, "mine\n", precious.GetWorkspacePath(), "new")

	for _, flags := range [][]string{{"--label", "team"}, {"--label", "a b=c"}, {"--deadline", "noon"}, {"--deadline", "-1h"}, {"--retention", "-1h"}, {"--retention", "3d"}} {
		u.recoup(2, append([]string{"run", "say hi", "--agent", "cmd:testagent"}, flags...)...).printed(flags[0][2:])
	}
}

func TestOneStreamCarriesAllEventsAcrossARestart(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	// until reads to the end of a task's turn, and returns its reply and the cursor there.
	until := func(taskID string, after int64) (reply string, cursor int64) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		for resp, err := range rpc.Messages(launchv1.NewLaunchServiceClient(u.dial()).WatchEvents(ctx, &launchv1.WatchEventsRequest{AfterCursor: &after})) {
			for _, e := range testenv.Must(resp, err)(t).GetEvents() {
				if reply += e.GetEvent().GetActivity().GetMessage(); e.GetTaskId() == taskID && e.GetEvent().GetState() == launchv1.TaskState_TASK_STATE_COMPLETED {
					return reply, e.GetCursor()
				}
			}
		}
		return "", 0
	}
	say := func(word string) string {
		return u.recoup(0, "run", "say "+word, "--agent", "cmd:testagent", "--json").task().GetId()
	}
	one, _ := say("one"), say("two")
	first, cursor := until(one, 0)
	u.recoup(0, "daemon", "stop")
	if rest, _ := until(say("three"), cursor); first != "one\n" || rest != "two\nthree\n" {
		t.Errorf("the stream had %q, and then %q", first, rest)
	}
}
