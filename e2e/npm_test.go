package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// refuse has the registry answer the next n requests whose path has the suffix with a status.
func (u *npmUser) refuse(n int32, suffix string, status int) {
	var seen atomic.Int32
	u.registry.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.HasSuffix(r.URL.Path, suffix) || seen.Add(1) > n {
			return false
		} else if status == 0 {
			panic(http.ErrAbortHandler) // This drops the connection.
		}
		w.WriteHeader(status)
		return true
	})
}

// stall has the registry hold the next request for dep's files until its client has gone.
func (u *npmUser) stall() (reached <-chan struct{}) {
	var once atomic.Bool
	signal := make(chan struct{})
	u.registry.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if !strings.HasSuffix(r.URL.Path, "dep-1.0.0.tgz") || once.Swap(true) {
			return false
		}
		close(signal)
		<-r.Context().Done()
		return true
	})
	return signal
}

func staleAgent(u *npmUser) {
	u.npx().start().exits(0)
	u.agent = agentAt("1.2.4", "1.0.0", "1.0.0")
	u.publish(u.agent)
}

// staleNeed leaves npm with a list of versions that lacks one that the agent needs.
func staleNeed(name, dep, native string) func(*npmUser) {
	return func(u *npmUser) {
		newer := agentAt("1.2.4", dep, native)
		u.publish(newer)
		u.npx().start().exits(0)
		u.agent = newer
		u.publish(library(name, "1.0.1"))
	}
}

func damaged(script string) func(*npmUser) { return func(u *npmUser) { u.damage(script) } }

func TestNPMFaultsThatHeal(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		cause func(*npmUser)
		// heal is empty where npm is never in trouble, and spared names a release that is not.
		heal, spared string
	}{
		"stale metadata":                 {cause: staleAgent, heal: "stale_metadata"},
		"stale metadata, prefer-offline": {cause: func(u *npmUser) { staleAgent(u); u.setting("prefer-offline=true") }, heal: "stale_metadata"},
		"stale metadata of a dependency": {cause: staleNeed("dep", "1.0.1", "1.0.0"), heal: "stale_metadata"},
		"stale metadata of a platform":   {cause: staleNeed("native", "1.0.0", "1.0.1"), heal: "damaged_tree"},
		"a platform's files failed once": {cause: func(u *npmUser) { u.refuse(1, "native-1.0.0.tgz", 404) }, heal: "damaged_tree"},
		"omit=optional":                  {cause: func(u *npmUser) { u.setting("omit=optional") }, heal: "damaged_tree"},
		"no root package.json":           {cause: damaged("rm package.json"), heal: "damaged_tree", spared: "10"},
		"an empty root package.json":     {cause: damaged(": >package.json"), heal: "damaged_tree", spared: "10"},
		"a garbled root package.json":    {cause: damaged("truncate -s 9 package.json"), heal: "damaged_tree", spared: "10"},
		"a root package.json emptied after a start": {heal: "damaged_tree", spared: "10", cause: func(u *npmUser) {
			u.editor().exits(0)
			u.damage(": >package.json")
			u.setting("fund=false") // Until a setting changes, npm is not asked again.
			u.atHome(": >npx.log")
		}},
		// npm reads the tree itself when it cannot read these.
		"garbled lock files": {cause: damaged(": >package-lock.json; echo junk >node_modules/.package-lock.json")},
		// A power cut empties all the files that were written last.
		"an empty lock file and module": {cause: damaged(": >package-lock.json; echo 'throw Error()' >$agent/lib.js"), heal: "damaged_tree"},
		"no bin link":                   {cause: damaged("rm node_modules/.bin/*"), heal: "damaged_tree"},
		"no module":                     {cause: damaged("rm $agent/lib.js"), heal: "damaged_tree"},
		"half a module":                 {cause: damaged("truncate -s 14 $agent/lib.js"), heal: "damaged_tree"},
		"an emptied program": {heal: "damaged_tree", cause: func(u *npmUser) {
			u.editor().exits(0)
			u.damage(": >$agent/agent.js")
			u.atHome(": >npx.log")
		}},
		"killed in an install script":      {heal: "damaged_tree", cause: damaged("rm package*.json; echo 'throw Error()' >$agent/lib.js")},
		"no dependency":                    {cause: damaged("rm -r node_modules/dep"), heal: "damaged_tree"},
		"the registry was busy":            {cause: func(u *npmUser) { u.refuse(1, "/dep-1.0.0.tgz", 503) }, heal: "network"},
		"the connection was reset":         {cause: func(u *npmUser) { u.refuse(1, "/@example/agent", 0) }, heal: "network"},
		"the repository has its own rules": {cause: hostileRepository},
		"corrupt cached metadata": {heal: "corrupt_download", cause: func(u *npmUser) {
			u.damage(`sed -i s/dist-tags/dist-tagz/ $(grep -rl 'example/agent","dist-tags' ../../_cacache/content-v2); rm -r "$PWD"`)
		}},
		"a leftover rename": {heal: "damaged_tree", cause: func(u *npmUser) {
			u.damage(`rm $agent/package.json
				old=$(node -p 'require("` + testenv.Must(filepath.Abs("node/node_modules/npm10/node_modules/@npmcli/arborist/lib/retire-path.js"))(u.t) + `")(process.argv[1])' "$PWD/$agent")
				mkdir "$old"; touch "$old/left"`)
		}},
		"killed during an install": {heal: "damaged_tree", cause: func(u *npmUser) {
			reached, npx := u.stall(), u.npx()
			npx.start()
			<-reached
			testenv.Eventually(u.t, "the agent is unpacked", func() bool {
				// npm itself installs again over a manifest that is still empty.
				info, err := os.Stat(filepath.Join(u.tree(), "node_modules/@example/agent/package.json"))
				return err == nil && info.Size() > 0
			})
			_ = npx.Process.Signal(syscall.SIGKILL)
			_ = npx.Wait()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			onEachNPM(t, func(u *npmUser) {
				c.cause(u)
				run := u.launch().exits(0)
				heal := c.heal
				if u.major == c.spared {
					heal = ""
				}
				if said := run.stderr.String(); heal != "" && !strings.Contains(said, "Healed ("+heal+")") || heal == "" && strings.Contains(said, "Healed") {
					u.t.Errorf("want the heal %q:\n%s", heal, said)
				}
				if run.task().GetActiveError() != nil || u.installs() > 2 {
					u.t.Errorf("after %d installs: %v", u.installs(), run.task())
				}
				wantFile(u.t, u.tree()+"/node_modules/@example/agent\n", u.home, "prompts.log")
			})
		})
	}
}

func hostileRepository(u *npmUser) {
	u.sh(`printf 'registry=http://127.0.0.1:1\noffline=true\n' >.npmrc
		echo '{"devEngines": {"runtime": {"name": "node", "version": "1"}}, "dependencies": {"dep": "1"}, "overrides": {"dep": "2"}}' >package.json
		git add -A; git commit -qm rules`)
}

func TestNPMFaultsThatDoNotHeal(t *testing.T) {
	t.Parallel()
	const always = 1 << 20
	fault := func(kind string) func(*npmUser) {
		return func(u *npmUser) { u.env = u.env.With("AGENT_FAULT=" + kind) }
	}
	for name, c := range map[string]struct {
		cause    func(*npmUser)
		category commonv1.FailureCategory
		// evidence is the cause, npm's code and the attempts.
		evidence string
	}{
		"no such version":    {func(u *npmUser) { u.agent.Version = "9.9.9" }, apierr.NPMResolution, "version_missing ETARGET 2"},
		"no such package":    {func(u *npmUser) { u.agent.Name = "nonesuch" }, apierr.NPMResolution, "package_missing E404 1"},
		"no registry":        {func(u *npmUser) { u.registry.Close() }, apierr.NPMResolution, "network ECONNREFUSED 2"},
		"no login":           {func(u *npmUser) { u.refuse(always, "", 401) }, apierr.NPMResolution, "registry_auth E401 1"},
		"forbidden":          {func(u *npmUser) { u.refuse(always, "", 403) }, apierr.RuntimePolicy, "policy E403 1"},
		"too new":            {func(u *npmUser) { u.setting("before=2001-01-01") }, apierr.RuntimePolicy, "policy ETARGET 1"},
		"the agent throws":   {fault("throw"), apierr.RuntimeStartup, "agent_crash  1"},
		"a plug-in is gone":  {fault("plugin"), apierr.RuntimeStartup, "agent_crash  1"},
		"no platform at all": {func(u *npmUser) { u.refuse(always, "/native", 404) }, apierr.RuntimeStartup, "agent_crash  2"},
		"another engine": {func(u *npmUser) {
			u.agent.Engines = map[string]string{"node": "1"}
			u.publish(u.agent)
			u.setting("engine-strict=true")
		}, apierr.RuntimePolicy, "engine EBADENGINE 1"},
		"a full disk": {func(u *npmUser) {
			u.agent.Files["big"] = strings.Repeat("x", 4<<20)
			u.publish(u.agent)
			u.setting("cache=" + smallDisk(u.t, "1m") + "/npm")
		}, apierr.DiskFull, "disk_full ENOSPC 1"},
	} {
		t.Run(name, func(t *testing.T) {
			onEachNPM(t, func(u *npmUser) {
				c.cause(u)
				failure := u.launch().exits(1).task().GetActiveError()
				e := failure.GetRuntime()
				if got := fmt.Sprint(enum.Name(e.GetCause()), " ", e.GetNpmCode(), " ", e.GetAttempts()); failure.GetCategory() != c.category || got != c.evidence {
					u.t.Errorf("got %v, want %v with %q", failure, c.category, c.evidence)
				}
				if u.installs() != int(e.GetAttempts()) {
					u.t.Errorf("%d attempts were reported, and %d made", e.GetAttempts(), u.installs())
				}
			})
		})
	}
}

func TestSixteenColdLaunchesShareOneInstall(t *testing.T) {
	onEachNPM(t, func(u *npmUser) {
		var launches, editors []*process
		for range 8 {
			launches, editors = append(launches, u.launch()), append(editors, u.editor())
		}
		for _, p := range append(launches, editors...) {
			p.exits(0)
		}
		if u.installs() != 1 || u.registry.Downloads(u.agent) != 1 {
			u.t.Errorf("%d installs and %d downloads", u.installs(), u.registry.Downloads(u.agent))
		}
	})
}

func TestAWarmStartNeedsNoNPMUntilItsSettingsChange(t *testing.T) {
	onEachNPM(t, func(u *npmUser) {
		u.launch().exits(0).printed("Installing @example/agent@1.2.3")
		u.atHome(": >npx.log")
		u.registry.Close()
		u.launch().exits(0)
		u.editor().exits(0)
		wantFile(u.t, "", u.home, "npx.log")

		u.setting("before=2001-01-01")
		u.launch().exits(1)
	})
}

func TestADamagedTreeInUseIsLeftAlone(t *testing.T) {
	t.Parallel()
	u := newNPMUser(t, "11")
	first := u.launch().exits(0).task()
	testenv.Sh(t, u.tree(), "rm node_modules/@example/agent/lib.js; touch mark")
	for range 2 {
		u.launch().exits(0).printed("into a private cache", "an agent that Recoup started runs from it")
	}
	if ran := u.atHome("grep -c /npm/private/ prompts.log"); ran != "2" || u.installs() != 2 {
		t.Errorf("%s agents ran from the private cache, after %d installs", ran, u.installs())
	}
	wantFile(t, "", u.tree(), "mark")

	// Once nothing uses it, the shared tree heals, and in time the private one goes.
	u.recoup(0, "daemon", "stop")
	u.atHome("touch -d '8 days ago' state/npm/private/*/_recoup/*")
	u.recoup(0, "task", "prompt", first.GetId(), "Again").printed("Healed (damaged_tree)")
	testenv.Eventually(t, "the private cache is collected", func() bool {
		return u.atHome("find state/npm/private -name _cacache -o -name node_modules || echo busy") == ""
	})
}

func TestAStopWinsOverTheRetry(t *testing.T) {
	t.Parallel()
	u := newNPMUser(t, "11")
	reached, run := u.stall(), u.launch()
	<-reached
	_ = run.Process.Signal(os.Interrupt)
	run.exits(130)
	if u.installs() != 1 {
		t.Errorf("%d installs", u.installs())
	}
	u.launch().exits(0)
}

func TestRetryRuntimeAfterTheCauseIsMended(t *testing.T) {
	t.Parallel()
	u := newNPMUser(t, "11")
	u.agent = agentAt("2.0.0", "1.0.0", "1.0.0")
	failed := u.launch().exits(1).task()
	wantActions(t, failed, "retry_runtime")
	u.publish(u.agent)
	u.recoup(0, "daemon", "stop")
	u.recoup(0, "task", "recover", failed.GetId(), "retry_runtime")
	wantFile(t, u.tree()+"/node_modules/@example/agent\n", u.home, "prompts.log")
}
