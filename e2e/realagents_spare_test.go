//go:build realagents && linux

package e2e

import (
	"strings"
	"testing"
)

// testSpare wants a spare's agent to ask nothing of the model, to be the one that gets the
// prompt, and to know what a cold one would.
func (a realAgent) testSpare(t *testing.T) {
	u, model := a.newUser(t), newMockModel(t)
	u.env = u.env.With(a.env(model.url)...).With("RECOUP_MODEL=" + a.model)
	instruct := func(word string) {
		u.sh("for name in AGENTS CLAUDE GEMINI; do echo Say " + word + " >$name.md; done; git add .; git commit -qm instructions")
	}
	instruct("quince")
	// An agent's first start in a home writes settings, which a spare must not take for the user's change.
	u.recoup(0, "task", "stop", u.recoup(0, "run", "Hello", "--spare", "--json").task().GetId())
	asked := model.requests()
	spare := u.awaitSpare()
	if model.requests() != asked {
		t.Error("the spare has made a request of the model")
	}

	before := processesOf(spare.GetId())
	model.play([]move{a.use("get_task", object{}), say("Done.")}, nil)
	task := u.recoup(0, "run", "Look at the task", "--allow-source", u.home, "--json").task()
	if now := processesOf(spare.GetId()); len(before) == 0 || len(now) == 0 || now[0] != before[0] {
		t.Errorf("the spare's processes were %v, and the task's are %v", before, now)
	}
	// Gemini reads a project's instructions, and loads tools, only in a folder that it trusts.
	const fromTheTool = "allowed_sources"
	for _, want := range []string{"Say quince", task.GetSources()[0].GetCheckout().GetBranch(), fromTheTool} {
		if a.name != "gemini" && !strings.Contains(model.lastRequest().body, want) {
			t.Errorf("the model was not told %q", want)
		}
	}

	u.awaitSpare()
	instruct("medlar")
	model.play([]move{say("Done.")}, nil)
	u.recoup(0, "run", "Hello again")
	if body := model.lastRequest().body; a.name != "gemini" && (!strings.Contains(body, "Say medlar") || strings.Contains(body, "Say quince")) {
		t.Errorf("the model was not given just the new instructions:\n%s", body)
	}
}
