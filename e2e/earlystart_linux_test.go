package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
)

// newEarlyUser has a repository whose checkout cannot end before the agent has started.
func newEarlyUser(t *testing.T) *user {
	u := newUser(t, `mkdir .agent src; echo settings >.agent/rules; echo notes >AGENTS.md; echo code >src/code; echo 'src/* filter=late' >.gitattributes`)
	u.sh(`git config filter.late.smudge 'until test -s $HOME/starts-$RECOUP_TASK_ID; do sleep 0.01; done; cat'`)
	settings := filepath.Join(u.home, "settings.yaml")
	testenv.Must(0, os.WriteFile(settings, []byte(`
agent: early
agents:
  early:
    command: echo $(cat .agent/rules AGENTS.md) >>$HOME/starts-$RECOUP_TASK_ID; exec testagent
    starts_early: true
`), 0o600))(t)
	u.env = u.env.With("RECOUP_CONFIG=" + settings)
	return u
}

func TestAnAgentStartsWhileItsWorktreeIsCheckedOut(t *testing.T) {
	t.Parallel()
	u := newEarlyUser(t)
	task := u.recoup(0, "run", "read src/code", "--json").task()
	wantFile(t, "settings notes\n", u.home, "starts-"+task.GetId())
	if status := testenv.Sh(t, task.GetWorkspacePath(), "git status -s"); task.GetLastReply() != "code" || status != "" {
		t.Errorf("the agent read %q, and git's status is %q", task.GetLastReply(), status)
	}
}

func TestAnEarlyAgentStartsAgainIfALinkLedToWhatCameLater(t *testing.T) {
	t.Parallel()
	u := newEarlyUser(t)
	u.sh("ln -sf src/code AGENTS.md; git commit -qam link")
	task := u.recoup(0, "run", "say hi", "--json").task()
	wantFile(t, "settings\nsettings code\n", u.home, "starts-"+task.GetId())
}

// What an agent wrote during a set-up would pass for the set-up's, which a removal takes without asking.
func TestNoAgentStartsBeforeASetUpHasEnded(t *testing.T) {
	t.Parallel()
	u := newEarlyUser(t)
	u.sh("git config filter.late.smudge cat")
	task := u.recoup(0, "run", "say hi", "--setup", "echo generated >.agent/rules", "--json").task()
	wantFile(t, "generated notes\n", u.home, "starts-"+task.GetId())
}

func TestAnEarlyAgentEndsWithALaunchThatFails(t *testing.T) {
	t.Parallel()
	u := newEarlyUser(t)
	u.sh(`git config filter.late.required true; git config filter.late.clean cat; git config filter.late.smudge "$(git config filter.late.smudge); false"`)
	task := u.recoup(1, "run", "say hi", "--json").task()
	wantFile(t, "settings notes\n", u.home, "starts-"+task.GetId())
	if hasProcessOf(task.GetId()) {
		t.Error("the agent still runs")
	}
}
