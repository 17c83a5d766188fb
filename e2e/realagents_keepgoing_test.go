//go:build realagents && linux

package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/usage"
)

// TestRealAgentsKeepGoing takes Claude through a limit and its reset, and then fails over from it to Codex.
func TestRealAgentsKeepGoing(t *testing.T) {
	claude, codex := realAgents[0], realAgents[1]
	if !insideNamespace() {
		codex.warmCache(t)
		rerunInsideNamespace(t, claude.warmCache(t)...)
		return
	}
	raiseLoopback(t)
	u, anthropicModel := claude.newImpatientUser(t)
	openAIModel := newMockModel(t)
	u.env = u.env.With(claude.subscription...).With(codex.env(openAIModel.url)...)
	u.sh(`cd ` + u.home + `; mkdir -p .config/recoup; echo 'agents: {codex: {model: ` + codex.model + `}}' >.config/recoup/config.yaml`)

	const first, second = "Write down the word quince", "Now write down the word plum"
	limitEnds = time.Now().Add(90 * time.Second).Truncate(time.Minute)
	anthropicModel.fail(usageLimit, first)
	anthropicModel.play([]move{claude.create("notes", "quince"), say("It is written.")}, nil)
	reset := time.AfterFunc(time.Until(limitEnds), anthropicModel.mend)
	defer reset.Stop()
	run := u.recoup(0, "run", first, "--model", claude.model, "--keep-going", "--gate", "test -e notes", "--json")
	task := run.printed("for Claude's limit", "Healed (limit_waited)").task()
	if n := task.GetTries().GetFailed(); n != 1 {
		t.Errorf("it had %d tries before the reset", n)
	}
	if n := strings.Count(anthropicModel.lastRequest().body, first); n != 1 {
		t.Errorf("after the reset the model had the prompt %d times", n)
	}
	if !usage.HasCost(task.GetUsage()) || task.GetUsage().GetTokens().GetOutput() == 0 {
		t.Errorf("it has used %v", task.GetUsage())
	}

	limitEnds = time.Now().Add(3 * time.Hour)
	anthropicModel.fail(usageLimit, second)
	anthropicModel.play([]move{claude.create("notes", "quince"), say("It is written.")}, nil)
	openAIModel.play([]move{codex.create("more", "plum"), say("So is that.")}, nil)
	id := u.recoup(0, "run", first, "--model", claude.model, "--fallback", "codex", "--json").task().GetId()
	task = u.recoup(0, "task", "prompt", id, second, "--json").printed("Codex takes over", "Healed (failed_over)").task()
	wantFile(t, "plum\n", task.GetWorkspacePath(), "more")
	for _, told := range []string{first, "It is written.", "+quince", second} {
		if !strings.Contains(openAIModel.lastRequest().body, told) {
			t.Errorf("Codex's model was not told %q", told)
		}
	}
	if got := openAIModel.lastRequest().Model; got != codex.wireModel {
		t.Errorf("Codex asked for the model %q", got)
	}
	stints := task.GetStints()
	if len(stints) != 2 || stints[0].GetEndedBy() != apierr.AgentRateLimited || stints[1].GetAgent() != "Codex" {
		t.Errorf("the work was done by %v", stints)
	}
	t.Log(&u.recoup(0, "task", "show", id).stdout)
}
