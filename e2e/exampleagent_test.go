package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/recoup/recoup/internal/model/commands"
	"github.com/recoup/recoup/internal/testenv"
)

// The test agent shares Recoup's reading of the protocol, and its SDK. This
// agent shares neither.
func TestTheMainJobWithTheSDKsExampleAgent(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "node")
	script, err := filepath.Abs("node/node_modules/@agentclientprotocol/sdk/dist/examples/agent.js")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(script); err != nil {
		testenv.Missing(t, "the ACP SDK's example agent; run `npm install --prefix e2e/node`")
	}
	u := newUser(t, "echo 0 >answer")

	// Whatever the prompt, it asks to edit one file, which is outside the workspace.
	run := u.recoup(3, "run", "Update the configuration", "--agent", "cmd:"+commands.Join("node", script),
		"--gate", "grep -q 42 answer", "--with", "echo 42 >answer", "--yes", "--json")
	run.printed("Let me start by reading some files", "Reading project files")
	task := run.task()
	if asked := task.GetQuestions(); len(asked) != 1 || !slices.ContainsFunc(asked[0].GetToolCall().GetPaths(), func(path []byte) bool {
		return string(path) == "/home/user/project/config.json"
	}) {
		t.Fatalf("the questions are %v", asked)
	}
	wantFile(t, "0\n", task.GetWorkspacePath(), "answer")

	u.recoup(0, "task", "answer", task.GetId(), "allow")
	watch := u.recoup(0, "task", "watch", task.GetId(), "--json")
	watch.printed("successfully updated the configuration")
	wantHealed(t, watch.task())
	wantFile(t, "42\n", task.GetWorkspacePath(), "answer")
	wantFile(t, "0\n", u.repo, "answer")

	u.recoup(3, "task", "prompt", task.GetId(), "Once more")
	u.recoup(0, "task", "answer", task.GetId(), "deny")
	u.recoup(0, "task", "watch", task.GetId()).printed("skip the configuration update")
}
