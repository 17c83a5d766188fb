package e2e

import (
	"bufio"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/recoup/recoup/internal/testenv"
)

const (
	initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":1}}` + "\n"
	editorSays = initialize + `{"jsonrpc":"2.0","id":"n","method":"session/new","params":{}}` + "\n"
	agentSays  = `{"jsonrpc":"2.0","id":0,"result":{"protocolVersion":1}}` + "\n" + `{"jsonrpc":"2.0","id":"n","result":{"sessionId":"s"}}` + "\n"
)

// editor opens a session through `recoup acp`, and leaves.
func (u *npmUser) editor() *process {
	p := u.command("recoup", "acp", "npm:"+u.agent.Spec())
	p.Stdin = strings.NewReader(editorSays)
	return p.start()
}

func TestAnEditorSeesOnlyTheHealedAgent(t *testing.T) {
	t.Parallel()
	u := newNPMUser(t, "11")
	// The first fails before initialize, and the second only at session/new.
	for _, part := range []string{"$agent/lib.js", "node_modules/native"} {
		u.damage("rm -r " + part)
		editor := u.editor().exits(0).printed("Healed (damaged_tree)")
		if editor.stdout.String() != agentSays || strings.Contains(editor.stderr.String(), "Cannot find") {
			t.Errorf("without %s, the editor got:\n%s%s", part, &editor.stdout, &editor.stderr)
		}
	}
	u.recoup(1, "daemon", "status")

	u.env = u.env.With("AGENT_FAULT=throw")
	if out := u.editor().exits(1).printed("my own bug", "did not start").stdout.String(); out != "" {
		t.Errorf("a failed start printed %q", out)
	}
}

func TestACPPassesBytesAndTheExitCodeThrough(t *testing.T) {
	t.Parallel()
	said := "not JSON \xff\r\n" + editorSays + agentSays + strings.Repeat("x", 1<<20)
	p := newUser(t, "").command("recoup", "acp", "cmd:sh -c 'cat; exit $0'", "7")
	p.Stdin = strings.NewReader(said)
	if got := p.start().exits(7).stdout.String(); got != said {
		t.Errorf("got %.200q", got)
	}
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	u := newNPMUser(t, "11")
	u.atHome(`mkdir -p .config/recoup; echo 'agents: {mine: {npm: "` + u.agent.Spec() + `"}}' >.config/recoup/config.yaml`)
	says := func(status int, texts ...string) {
		t.Helper()
		out := u.recoup(status, "doctor").stdout.String()
		for _, text := range texts {
			if !strings.Contains(out, text) {
				t.Errorf("the doctor did not say %q:\n%s", text, out)
			}
		}
	}
	says(0, "✓ git", "✓ node", "✓ npm       11.", "✓ state", "✓ claude", "1.2.3 is not installed yet")
	u.damage("rm -r node_modules/dep")
	says(1, "✗ mine", "dependency dep is missing", "recoup cache repair @example/agent@1.2.3")
	u.atHome("ln -s " + binDir + "/recoup bin/")
	u.env = u.env.With("PATH=" + u.home + "/bin")
	says(1, "git is not on PATH", "Install Node.js")
}

// BenchmarkWarmStart times each way of starting an installed agent, to its reply to initialize.
func BenchmarkWarmStart(b *testing.B) {
	u := newNPMUser(b, "11")
	u.editor().exits(0)
	toReply := func(program string, args ...string) time.Duration {
		p := u.command(program, args...)
		p.Stdout = nil
		in, out, began := testenv.Must(p.StdinPipe())(b), testenv.Must(p.StdoutPipe())(b), time.Now()
		p.start()
		fmt.Fprint(in, initialize)
		testenv.Must(bufio.NewReader(out).ReadString('\n'))(b)
		took := time.Since(began)
		in.Close()
		p.exits(0)
		return took
	}
	compare(b, "npx",
		func(int) time.Duration { return toReply("npx", "--yes", "--prefer-offline", u.agent.Spec()) },
		func(int) time.Duration { return toReply("recoup", "acp", "npm:"+u.agent.Spec()) })
}
