//go:build realagents && linux

package e2e

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/host/npmruntime"
	"github.com/recoup/recoup/internal/model/agents"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// TestRealAgents runs the built-in profiles against a mock model. The first run
// downloads each agent into npm's cache, which takes minutes:
//
//	go test -tags realagents -timeout 60m -run TestRealAgents ./e2e
func TestRealAgents(t *testing.T) {
	for _, a := range realAgents {
		t.Run(a.name, func(t *testing.T) {
			if !insideNamespace() {
				rerunInsideNamespace(t, a.warmCache(t)...)
				return
			}
			raiseLoopback(t)
			t.Run("main job", a.testMainJob)
			t.Run("engines", a.testEngines)
			t.Run("tools", a.testTools)
			t.Run("spare", a.testSpare)
			t.Run("unknown model", a.testUnknownModel)
			if a.login != "" {
				t.Run("no credentials", a.testNoCredentials)
			}
		})
	}
}

// warmCache installs the agent while there is a network, and returns the
// variables with which a user who has another home finds it.
func (a realAgent) warmCache(t testing.TB) []string {
	testenv.Need(t, "npx")
	profile, err := agents.Resolve(&commonv1.Agent{Name: a.name})
	if err != nil {
		t.Fatal(err)
	}
	npx := exec.CommandContext(t.Context(), "npx", "--yes", "--prefer-offline", "--package="+profile.GetNpmPackage(),
		"-c", `node -p process.env.npm_config_cache; npm config get registry; echo "${PATH%%:*}"`)
	npx.Dir, npx.Stderr = t.TempDir(), t.Output()
	out, err := npx.Output()
	if err != nil {
		t.Fatal(err)
	}
	// The cache keeps metadata by its URL.
	lines := strings.Split(string(out), "\n")
	cache, registry, binDir := lines[0], lines[1], lines[2]
	return []string{"npm_config_cache=" + cache, "npm_config_registry=" + registry, "npm_config_offline=true", modulesVariable + "=" + filepath.Dir(binDir)}
}

// modulesVariable names the node_modules folder that has the agent.
const modulesVariable = "E2E_AGENT_MODULES"

// newUser returns a user who has none of the developer's keys or agent settings.
func (a realAgent) newUser(t testing.TB) *user {
	u := newUser(t, "echo A project >README")
	u.env = a.ownVariables(u.env)
	return u
}

func (a realAgent) ownVariables(env environ.Env) environ.Env {
	return slices.DeleteFunc(env, func(entry string) bool {
		return !slices.ContainsFunc([]string{"HOME=", "PATH=", "TMPDIR=", "GORACE=", "RECOUP_", "GIT_", "npm_config_"},
			func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	}).With("RECOUP_AGENT=" + a.name)
}

func (a realAgent) testMainJob(t *testing.T) {
	u, model := a.newUser(t), newMockModel(t)
	u.env = u.env.With(a.env(model.url)...)
	model.play(
		[]move{a.create("notes", "plum"), a.run("touch allowed"), a.run("touch also && mkdir asked"), a.run("mkdir denied")},
		// The fixer has nobody to ask, so its second command is refused.
		[]move{a.run("touch fixed"), a.run("mkdir unasked"), a.create("answer", "42"), say("The gate should pass now.")},
	)
	task := u.recoup(3, "run", "Remember the word quince", "--model", a.model, "--allow", "touch *", "--gate", "grep -q 42 answer", "--json").task()
	id, work := task.GetId(), task.GetWorkspacePath()
	wantEntries := func(want ...string) {
		t.Helper()
		entries, err := os.ReadDir(work)
		var got []string
		for _, e := range entries {
			got = append(got, e.Name())
		}
		if want = append([]string{".git", "README"}, want...); err != nil || !slices.Equal(got, want) {
			t.Fatalf("the worktree holds %q (%v), want %q\n%s", got, err, want, &u.command("recoup", "task", "watch", id).start().exits(3).stderr)
		}
	}
	answer := func(command, answer string) {
		t.Helper()
		watch := u.recoup(3, "task", "watch", id, "--json")
		if asked := watch.task().GetQuestions(); len(asked) != 1 || !strings.Contains(asked[0].GetToolCall().GetCommand(), command) {
			t.Fatalf("the questions are %v, want one about %q\n%s", asked, command, &watch.stderr)
		}
		u.recoup(0, "task", "answer", id, answer)
	}

	wantEntries("allowed", "notes")
	wantFile(t, "plum\n", work, "notes")
	if got := model.lastRequest().Model; !strings.Contains(got, a.wireModel) {
		t.Errorf("the model is %q, want %q", got, a.wireModel)
	}
	answer("touch also && mkdir asked", "allow")
	answer("mkdir denied", "deny")

	// The fix waits in the scratch copy until it is confirmed.
	watch := u.recoup(3, "task", "watch", id, "--json").printed("The gate should pass now.")
	t.Log(&watch.stderr)
	wantEntries("allowed", "also", "asked", "notes")
	if fixer := model.lastRequest(); !strings.Contains(fixer.body, "grep -q 42 answer") || !strings.Contains(fixer.Model, a.wireModel) {
		t.Errorf("the fixer was not told of the gate, or has the model %q", fixer.Model)
	}
	u.recoup(0, "recovery", "confirm", watch.task().GetRunId())
	wantHealed(t, u.recoup(0, "task", "watch", id, "--json").task())
	wantEntries("allowed", "also", "answer", "asked", "fixed", "notes")
	wantFile(t, "42\n", work, "answer")

	// A new process must have the conversation, the model, and a mode in which it asks.
	u.recoup(0, "daemon", "stop")
	model.play([]move{a.run("mkdir later"), say("The word was quince.")}, nil)
	second := u.recoup(3, "task", "prompt", id, "What was the word?").printed("It has loaded the conversation")
	t.Log(&second.stderr)
	if strings.Contains(second.stderr.String(), "touch allowed") {
		t.Error("the replay of the first turn was shown as part of the second")
	}
	if req := model.lastRequest(); !strings.Contains(req.body, "Remember the word quince") || !strings.Contains(req.Model, a.wireModel) {
		t.Errorf("the agent has lost the conversation, or has the model %q", req.Model)
	}
	answer("mkdir later", "allow")
	u.recoup(0, "task", "watch", id).printed("The word was quince.")
	wantEntries("allowed", "also", "answer", "asked", "fixed", "later", "notes")
	if _, err := os.Stat(filepath.Join(u.repo, "notes")); err == nil {
		t.Error("the agent wrote into the user's checkout")
	}
}

// Exit status 0 means that no call waited for a person.
func (a realAgent) testTools(t *testing.T) {
	u, model, library := a.newUser(t), newMockModel(t), filepath.Join(testenv.Dir(t), "library")
	u.env = u.env.With(a.env(model.url)...)
	u.env = u.env.With("GEMINI_CLI_TRUST_WORKSPACE=true") // Gemini starts no MCP server without it.
	u.sh("git clone -q " + testenv.Repo(t, "echo the-answer-is-42 >facts") + " " + library)
	wantTold := func(p *process, text string) {
		t.Helper()
		if !strings.Contains(model.lastRequest().body, text) {
			t.Fatalf("no tool told the model %q:\n%s", text, &p.stderr)
		}
	}
	model.play([]move{a.use("get_task", object{}), a.use("add_workspace_sources", object{"sources": []object{{"from": library}}}), say("It is added.")}, nil)
	first := u.recoup(0, "run", "Add the library", "--model", a.model, "--allow-source", library, "--gate", "true", "--json")
	wantTold(first, "allowed_sources")
	task := first.task()
	wantFile(t, "the-answer-is-42\n", task.GetWorkspacePath(), "../library/facts")

	// A session that is loaded has the tools too.
	u.recoup(0, "daemon", "stop")
	model.play([]move{a.use("start_recovery", object{}), say("It is asked for.")}, nil)
	second := u.recoup(0, "task", "prompt", task.GetId(), "Ask for a recovery", "--json")
	wantTold(second, cmp.Or(second.task().GetRunId(), "a run's id"))
}

// The doctor goes by a copy of the package's engines until it is installed.
func (a realAgent) testEngines(t *testing.T) {
	profile := testenv.Must(agents.Resolve(&commonv1.Agent{Name: a.name}))(t)
	pkg := testenv.Must(agents.ParsePackage(profile.GetNpmPackage()))(t)
	u := a.newUser(t)
	tree := testenv.Must(npmruntime.New(u.home, proc.Standalone()).Inspect(t.Context(), u.env, pkg))(t)
	if copied, _ := agents.PinnedNodeRange(pkg); !tree.Installed || tree.Damage != nil || copied != tree.NodeRange {
		t.Errorf("the profile has the range %q, and the tree is %+v", copied, tree)
	}
}

func (a realAgent) testUnknownModel(t *testing.T) {
	u := a.newUser(t)
	u.env = u.env.With(a.env(newMockModel(t).url)...)
	task := u.recoup(1, "run", "Hello", "--model", "no-such-model", "--json").task()
	t.Log(task.GetActiveError().GetMessage())
	wantFailure(t, task, apierr.ModelUnavailable, "no-such-model", a.model)
}

func (a realAgent) testNoCredentials(t *testing.T) {
	task := a.newUser(t).recoup(1, "run", "Hello", "--json").task()
	t.Log(task.GetActiveError().GetMessage())
	wantFailure(t, task, apierr.AgentAuthRequired, a.login)
}
