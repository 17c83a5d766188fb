package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
)

func (u *npmUser) repair(status int) *process {
	u.t.Helper()
	return u.recoup(status, "cache", "repair", u.agent.Spec())
}

func TestRepairRemovesOneTreeAndNothingElse(t *testing.T) {
	onEachNPM(t, func(u *npmUser) {
		// The cache has been moved behind a link, and the tree has links out of it.
		u.damage(`cp -a . ../sibling; mkdir ../../../precious; touch ../../../precious/file; ln -s ../../../precious out; ln -s ../sibling over`)
		u.atHome("mv .npm moved; ln -s moved .npm")
		const listing = "find moved precious .npmrc | grep -v -e _logs -e _recoup"
		want := u.atHome(listing + " | grep -v " + filepath.Base(u.tree()) + " | sort")
		if out := u.repair(0).stdout.String(); !strings.Contains(out, "Removed") {
			u.t.Errorf("it said %q", out)
		}
		if got := u.atHome(listing + " | sort"); got != want {
			u.t.Errorf("left:\n%s\nwant:\n%s", got, want)
		}
		if out := u.repair(0).stdout.String(); !strings.Contains(out, "nothing to remove") {
			u.t.Errorf("the second time, it said %q", out)
		}
	})
}

func TestRepairRefuses(t *testing.T) {
	t.Parallel()
	u := newNPMUser(t, "11")
	u.damage("touch mark")
	key := filepath.Base(u.tree())

	for _, spec := range []string{"a", "a@^1.2.3", "a@latest", "a@1.2.3-beta.1", "a@npm:b@1.2.3", "https://x/a@1.2.3", "../a@1.2.3", "--x@1.2.3", "a@1.2.3;id", "a.tgz@1.2.3"} {
		u.recoup(2, "cache", "repair", "--", spec).printed("not an exact npm package")
	}

	stranger := u.command("node", u.tree()+"/node_modules/.bin/example-agent")
	in := testenv.Must(stranger.StdinPipe())(t)
	stranger.start()
	u.repair(1).printed("is using it")
	in.Close()
	stranger.exits(0)

	u.atHome("mv .npm/_npx/" + key + " real; ln -s ../../real .npm/_npx/" + key)
	u.repair(1).printed("is a link")
	u.atHome("rm -r .npm/_npx; mkdir _npx; mv real _npx/" + key + "; ln -s ../_npx .npm/_npx")
	u.repair(1).printed("is a link")
	u.env = u.env.With("NPM_CONFIG_CACHE=~/")
	u.repair(1).printed("home or system directory")
	wantFile(t, "", u.home, "_npx", key, "mark")
}

func TestRepairByAPIUsesASessionsCache(t *testing.T) {
	t.Parallel()
	u := newNPMUser(t, "11")
	cache := executorv1.NewCacheServiceClient(u.dial())
	// The daemon does not have this variable.
	u.env = u.env.With("npm_config_cache=" + u.home + "/4f9d1c52-7e0b-4a53-9c1e-2b8d6f3a7c90")
	task := u.launch().exits(0).task()
	repair := func(session string) (bool, error) {
		resp, err := cache.RepairRuntimeCache(t.Context(), &executorv1.RepairRuntimeCacheRequest{PackageSpec: u.agent.Spec(), SessionId: session})
		if err != nil && strings.Contains(err.Error(), u.home) {
			t.Errorf("the error has a path: %v", err)
		}
		return resp.GetRemoved(), err
	}
	if removed, err := repair(""); removed || err != nil {
		t.Errorf("in the host's cache: %v, %v", removed, err)
	}
	if _, err := repair(task.GetId()); !apierr.Is(err, apierr.TreeInUse) {
		t.Errorf("with the agent running: %v", err)
	}
	u.recoup(0, "task", "stop", task.GetId())
	if removed, err := repair(task.GetId()); !removed || err != nil {
		t.Errorf("with the agent stopped: %v, %v", removed, err)
	}
}
