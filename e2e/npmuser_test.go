package e2e

import (
	"crypto/sha512"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/host/npmregistry"
	"github.com/recoup/recoup/internal/testenv"
)

//go:embed testdata/agent.js
var agentJS string

func library(name, version string) npmregistry.Package {
	return npmregistry.Package{Name: name, Version: version, Files: map[string]string{"index.js": ""}}
}

// agentAt returns the test's agent, which needs these versions of dep and native.
func agentAt(version, dep, native string) npmregistry.Package {
	return npmregistry.Package{
		Name: "@example/agent", Version: version, Bin: map[string]string{"example-agent": "agent.js"},
		Files:        map[string]string{"agent.js": agentJS, "lib.js": "exports.a = {b: 1}\n"},
		Dependencies: map[string]string{"dep": dep}, Optional: map[string]string{"native": native},
	}
}

// npmUser has an empty cache, and an .npmrc that names a registry on loopback.
type npmUser struct {
	*user
	registry *npmregistry.Registry
	// agent is the package that the user wants.
	agent npmregistry.Package
	major string
}

// onEachNPM runs a test on each current release of npm.
func onEachNPM(t *testing.T, test func(*npmUser)) {
	t.Parallel()
	for _, major := range []string{"10", "11", "12"} {
		t.Run("npm "+major, func(t *testing.T) {
			t.Parallel()
			test(newNPMUser(t, major))
		})
	}
}

func newNPMUser(t testing.TB, major string) *npmUser {
	t.Helper()
	testenv.Need(t, "node")
	npx := testenv.Must(filepath.Abs("node/node_modules/npm" + major + "/bin/npx-cli.js"))(t)
	if _, err := os.Stat(npx); err != nil {
		testenv.Missing(t, "npm "+major+"; run `npm install --prefix e2e/node`")
	}
	u := &npmUser{user: newUser(t, ""), registry: npmregistry.Start(), agent: agentAt("1.2.3", "1.0.0", "1.0.0"), major: major}
	t.Cleanup(u.registry.Close)
	u.publish(u.agent, library("dep", "1.0.0"), library("native", "1.0.0"))
	u.env = slices.DeleteFunc(u.env, npmregistry.IsNPMVariable).With(
		"npm_config_globalconfig="+filepath.Join(u.home, "no-global-npmrc"), "NODE_COMPILE_CACHE="+filepath.Join(binDir, "node-cache"),
		"PATH="+filepath.Join(u.home, "bin")+":"+u.env.Get("PATH"))
	u.atHome(fmt.Sprintf(`mkdir bin; printf '#!/bin/sh\necho "$*" >>$HOME/npx.log\nexec node %s "$@"\n' >bin/npx; chmod +x bin/npx; touch npx.log`, npx))
	// Left in force, the last three would hide npm's errors.
	u.setting(u.registry.Settings() + "update-notifier=false\ncolor=always\nloglevel=silent\njson=true")
	return u
}

func (u *npmUser) publish(packages ...npmregistry.Package) {
	u.t.Helper()
	for _, p := range packages {
		if err := u.registry.Publish(p); err != nil {
			u.t.Fatal(err)
		}
	}
}

func (u *npmUser) atHome(script string) string {
	u.t.Helper()
	return testenv.Sh(u.t, u.home, script)
}

func (u *npmUser) setting(lines string) { u.atHome("echo '" + lines + "' >>.npmrc") }

func (u *npmUser) tree() string {
	return filepath.Join(u.home, ".npm/_npx", fmt.Sprintf("%.8x", sha512.Sum512([]byte(u.agent.Spec()))))
}

// npx prepares the user's own install of the agent, which knows nothing of Recoup.
func (u *npmUser) npx() *process {
	p := u.command("npx", "--yes", "--package="+u.agent.Spec(), "-c", "exit 0")
	p.Dir = u.home
	return p
}

// damage installs the agent, and runs a script in its tree.
func (u *npmUser) damage(script string) {
	u.t.Helper()
	u.npx().start().exits(0)
	testenv.Sh(u.t, u.tree(), "agent=node_modules/@example/agent; "+script)
}

// installs counts the times that Recoup has had npx install something.
func (u *npmUser) installs() int { return strings.Count(u.atHome("cat npx.log"), "--cache=") }

func (u *npmUser) launch() *process {
	return u.command("recoup", "run", "Hello", "--agent", "npm:"+u.agent.Spec(), "--json").start()
}
