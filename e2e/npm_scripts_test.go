package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/host/npmregistry"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
)

// Stubs stand in for a program until an install script replaces them. OpenCode's is of the first kind.
const (
	unrunnableStub  = "echo 'The install script was not run.' >&2\nexit 1\n"
	complainingStub = "#!/bin/sh\n" + unrunnableStub
)

// newScriptUser wants an agent that needs its install script. Its dependency has one too.
func newScriptUser(t *testing.T, major, stub string) *npmUser {
	u := newNPMUser(t, major)
	u.agent.Files["real.js"] = agentJS
	u.agent.Files["agent.js"] = stub
	u.agent.Scripts = map[string]string{"postinstall": "cat real.js >agent.js"}
	dep := library("dep", "1.0.0")
	dep.Scripts = map[string]string{"postinstall": `touch "$HOME/dep-ran"`}
	u.publish(u.agent, dep)
	return u
}

func (u *npmUser) dependencyScriptRan() bool {
	_, err := os.Stat(filepath.Join(u.home, "dep-ran"))
	return err == nil
}

func (u *npmUser) addProfile(p npmregistry.Package) {
	u.atHome(`mkdir -p .config/recoup; echo 'agents: {mine: {npm: "` + p.Spec() + `"}}' >.config/recoup/config.yaml`)
}

func (u *npmUser) doctorSays(status int, texts ...string) {
	u.t.Helper()
	out := u.recoup(status, "doctor").stdout.String()
	for _, text := range texts {
		if !strings.Contains(out, text) {
			u.t.Errorf("the doctor did not say %q:\n%s", text, out)
		}
	}
}

func TestNPM12RunsOnlyTheAgentsOwnScript(t *testing.T) {
	t.Parallel()
	u := newScriptUser(t, "12", unrunnableStub)
	u.setting("omit-lockfile-registry-resolved=true") // With this, npm cannot approve a version.
	u.launch().exits(0)
	if u.installs() != 1 || u.dependencyScriptRan() {
		t.Errorf("%d installs, and the dependency's script ran: %v", u.installs(), u.dependencyScriptRan())
	}
}

func TestAStubThatNPXLeftHeals(t *testing.T) {
	t.Parallel()
	for name, stub := range map[string]string{"unrunnable": unrunnableStub, "complaining": complainingStub} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newScriptUser(t, "12", stub)
			u.npx().start().exits(0)
			wantFile(t, stub, u.tree(), "node_modules/@example/agent/agent.js")
			u.launch().exits(0).printed("Healed (damaged_tree)")
		})
	}
}

func TestTheUsersRuleForScriptsHolds(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ major, rule, advice, mended string }{
		"a list": {
			major: "12", rule: "allow-scripts=dep",
			advice: "add @example/agent to npm's allow-scripts", mended: "allow-scripts=dep,@example/agent",
		},
		"none at all": {
			major: "11", rule: "ignore-scripts=true",
			advice: "turn off npm's ignore-scripts", mended: "ignore-scripts=false",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newScriptUser(t, c.major, unrunnableStub)
			u.setting(c.rule)
			task := u.launch().exits(1).task()
			wantFailure(t, task, apierr.RuntimePolicy, c.advice)
			if u.installs() != 1 {
				t.Errorf("%d installs", u.installs())
			}
			u.addProfile(u.agent)
			u.doctorSays(1, "its program is a stub", c.advice)

			u.setting(c.mended)
			u.recoup(0, "task", "recover", task.GetId(), "retry_runtime").printed("Healed (damaged_tree)")
			if !u.dependencyScriptRan() {
				t.Error("the user's own approval of the dependency was lost")
			}
		})
	}
}

func TestAStrictRuleForScriptsHolds(t *testing.T) {
	t.Parallel()
	u := newScriptUser(t, "12", unrunnableStub)
	u.publish(library("dep", "1.0.0")) // Only the agent has a script.
	u.setting("strict-allow-scripts=true")
	wantFailure(t, u.launch().exits(1).task(), apierr.RuntimePolicy, "allow-scripts")
}

func TestACrashMentionsAScriptThatWasForbidden(t *testing.T) {
	t.Parallel()
	u := newScriptUser(t, "12", complainingStub)
	u.setting("allow-scripts=dep")
	wantFailure(t, u.launch().exits(1).task(), apierr.RuntimeStartup, "The install script was not run", "add @example/agent to")
}

func TestDoctorComparesNodeWithEngines(t *testing.T) {
	t.Parallel()
	u := newNPMUser(t, "11")
	node := strings.TrimPrefix(testenv.Sh(t, u.home, "node --version"), "v")
	u.addProfile(u.agent)
	u.agent.Engines = map[string]string{"node": ">=" + node}
	u.publish(u.agent)
	u.doctorSays(0, "✓ mine")

	u.agent.Engines = map[string]string{"node": "^12 || >=999"}
	u.publish(u.agent)
	mismatch := "It asks for Node.js ^12 || >=999, and this is " + node
	u.doctorSays(1, "✗ mine", "not installed yet", mismatch)

	// Once it is installed, the registry is not needed.
	u.npx().start().exits(0)
	u.registry.Close()
	u.doctorSays(1, "✗ mine", "is installed", mismatch)

	u.addProfile(library("other", "1.0.0"))
	u.doctorSays(0, "The registry did not say which Node.js it takes")
}
