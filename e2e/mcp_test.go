package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/recoup/recoup/internal/testenv"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

type mcpClient struct {
	*mcp.ClientSession
	t testing.TB
}

func (u *user) mcp(args ...string) mcpClient {
	server := u.command("recoup", append([]string{"mcp"}, args...)...)
	server.Stdout = nil
	session := testenv.Must(mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(u.t.Context(), &mcp.CommandTransport{Command: server.Cmd}, nil))(u.t)
	u.t.Cleanup(func() { session.Close() })
	return mcpClient{session, u.t}
}

// call wants each text in the answer, which begins with "error: " if the tool refused.
func (c mcpClient) call(tool, arguments string, want ...string) {
	c.t.Helper()
	result := testenv.Must(c.CallTool(c.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)}))(c.t)
	answer := result.Content[0].(*mcp.TextContent).Text
	if result.IsError {
		answer = "error: " + answer
	}
	if slices.ContainsFunc(want, func(text string) bool { return !strings.Contains(answer, text) }) {
		c.t.Errorf("%s %s gave %s, want %q", tool, arguments, answer, want)
	}
}

func TestMCPWithTheSDKsClient(t *testing.T) {
	t.Parallel()
	u, allowed, private := newUser(t, shop), testenv.Repo(t, ""), testenv.Repo(t, "")
	testenv.Sh(t, allowed, "ln -s "+private+" ../link")
	other := u.startRed()
	mine := u.recoup(0, "run", "say hi", "--agent", "cmd:testagent", "--json", "--allow-source", filepath.Dir(allowed),
		"--gate", "test ! -e broken", "--with", "rm broken").task()

	free, bound := u.mcp(), u.mcp("--task", mine.GetId()[:6])
	var names []string
	for _, tool := range testenv.Must(bound.ListTools(t.Context(), nil))(t).Tools {
		names = append(names, tool.Name)
	}
	if want := []string{"add_workspace_sources", "get_run", "get_task", "start_recovery"}; !slices.Equal(names, want) {
		t.Errorf("the tools are %q, want %q", names, want)
	}
	ofOther, ofOthersRun := fmt.Sprintf(`{"task_id": %q}`, other.GetId()), fmt.Sprintf(`{"run_id": %q}`, other.GetRunId())
	free.call("list_tasks", "{}", mine.GetId(), other.GetId())
	free.call("get_task", ofOther, "awaiting_human_confirm", other.GetRunId())
	free.call("get_task", "{}", "error: name a task")
	free.call("get_run", ofOthersRun, "got 110, want 90", "+    return subtotal - discount")
	free.call("start_recovery", ofOther, other.GetRunId(), `"existing":true`)
	for tool, arguments := range map[string]string{"get_task": ofOther, "start_recovery": ofOther, "get_run": ofOthersRun} {
		bound.call(tool, arguments, "error: this server is bound")
	}

	add := func(from string) string { return fmt.Sprintf(`{"sources": [{"from": %q}]}`, from) }
	for _, from := range []string{private, filepath.Join(allowed, "../link"), "file://" + allowed} {
		bound.call("add_workspace_sources", add(from), "error: the user has not allowed")
	}
	bound.call("add_workspace_sources", add("project"), "error: ", "absolute path")
	bound.call("add_workspace_sources", add(allowed), `"added":[{`)
	bound.call("get_task", "{}", allowed, mine.GetWorkspacePath())

	testenv.Sh(t, mine.GetWorkspacePath(), "touch broken")
	bound.call("start_recovery", `{"summary": "a file is in the way"}`, `"existing":false`)
	open := testenv.Must(recoveryv1.NewRecoveryServiceClient(u.dial()).ListActiveRuns(t.Context(), &recoveryv1.ListActiveRunsRequest{TaskId: mine.GetId()}))(t)
	u.recoup(3, "recovery", "watch", open.GetRuns()[0].GetAttemptId()).printed("a file is in the way", "waits for a person")
	wantFile(t, "", mine.GetWorkspacePath(), "broken")
}

func TestAnAgentAddsARepositoryMidTurnAndReadsIt(t *testing.T) {
	t.Parallel()
	u, library := newUser(t, ""), filepath.Join(testenv.Dir(t), "library")
	u.sh("git clone -q " + testenv.Repo(t, "echo the-answer-is-42 >facts") + " " + library)
	prompt := fmt.Sprintf("read ../library/facts\ntool add_workspace_sources {\"sources\": [{\"from\": %q}]}\nread ../library/facts", library)
	refused := u.recoup(0, "run", prompt, "--agent", "cmd:testagent").printed("the user has not allowed")
	if strings.Contains(refused.stderr.String(), "the-answer-is-42") {
		t.Errorf("it read the file anyway:\n%s", &refused.stderr)
	}
	task := u.recoup(0, "run", prompt, "--agent", "cmd:testagent", "--allow-source", library, "--json").printed("not among the files", "the-answer-is-42").task()
	if len(task.GetSources()) != 2 || task.GetWorkspacePath() != task.GetSources()[0].GetCheckout().GetPath() {
		t.Errorf("the task is %v", task)
	}
}

func TestARunThatAnAgentAsksForIsItsTurns(t *testing.T) {
	t.Parallel()
	u := newUser(t, "echo 0 >answer")
	start := func(status int, prompt string, flags ...string) *process {
		return u.recoup(status, append([]string{"run", "tool start_recovery {}\n" + prompt, "--agent", "cmd:testagent", "--json", "--gate", "grep 42 answer", "--with", "echo 42 >answer"}, flags...)...)
	}
	red := start(3, "write answer 41").printed(`"existing":false`).task()
	u.recoup(0, "recovery", "confirm", red.GetRunId())
	wantHealed(t, u.recoup(0, "task", "watch", red.GetId(), "--json").task())

	green := start(0, "write answer 42").task()
	if outcome := u.recoup(0, "recovery", "watch", green.GetRunId(), "--json").run().GetEnding().GetOutcome(); outcome != recoveryv1.Outcome_OUTCOME_ALREADY_GREEN {
		t.Errorf("the run of a green turn ended as %v", outcome)
	}

	stopped := start(0, "hang", "--detach").task()
	testenv.Eventually(t, "it has a run", func() bool {
		stopped = u.recoup(0, "task", "show", stopped.GetId(), "--json").task()
		return stopped.GetRunId() != ""
	})
	u.recoup(0, "task", "stop", stopped.GetId())
	if outcome := u.recoup(1, "recovery", "watch", stopped.GetRunId(), "--json").run().GetEnding().GetOutcome(); outcome != recoveryv1.Outcome_OUTCOME_CANCELLED {
		t.Errorf("the run of a stopped turn ended as %v", outcome)
	}
}
