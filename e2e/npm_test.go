package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/apierr"
	"github.com/recoup/recoup/internal/testenv"
	"github.com/recoup/recoup/internal/testenv/registry"
)

const (
	npmAgent   = "npm:@example/agent@1.2.3"
	installing = "Installing @example/agent@1.2.3"
)

var agentPackage = registry.Package{
	Name: "@example/agent", Version: "1.2.3",
	Manifest: map[string]any{"bin": map[string]string{"example-agent": "start"}},
	Files:    map[string]string{"start": "#!/bin/sh\nexec testagent\n"},
}

// newNPMUser returns a user with an empty npm cache, whose own .npmrc names the registry.
func newNPMUser(t *testing.T, r *registry.Registry, script string) *user {
	t.Helper()
	testenv.Need(t, "npx")
	u := newUser(t, script)
	u.env = slices.DeleteFunc(u.env, func(entry string) bool {
		return strings.HasPrefix(strings.ToLower(entry), "npm_config_")
	}).With("npm_config_globalconfig=" + filepath.Join(u.home, "no-global-npmrc"))
	// Left in force, the last three would hide npm's errors.
	settings := "registry=" + r.URL + "\nnoproxy=127.0.0.1\ncolor=always\nloglevel=silent\njson=true\n"
	if err := os.WriteFile(filepath.Join(u.home, ".npmrc"), []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	return u
}

func TestAnNPMAgentIsInstalledOnce(t *testing.T) {
	t.Parallel()
	r := registry.New(t, agentPackage)
	u := newNPMUser(t, r, "")
	cold := u.recoup(0, "run", "write answer cold", "--agent", npmAgent, "--json").printed(installing)
	wantFile(t, "cold\n", cold.task().GetWorkspacePath(), "answer")

	before := len(r.Requests())
	warm := u.recoup(0, "run", "write answer warm", "--agent", npmAgent, "--json")
	wantFile(t, "warm\n", warm.task().GetWorkspacePath(), "answer")
	if strings.Contains(warm.stderr.String(), installing) {
		t.Errorf("a warm start spoke of installing:\n%s", &warm.stderr)
	}
	if since := r.Requests()[before:]; len(since) > 0 {
		t.Errorf("a warm start asked the registry for %q", since)
	}
}

func TestColdLaunchesShareOneInstall(t *testing.T) {
	t.Parallel()
	r := registry.New(t, agentPackage)
	u := newNPMUser(t, r, "")
	var runs []*process
	for i := range 4 {
		runs = append(runs, u.command("recoup", "run", fmt.Sprint("write answer ", i), "--agent", npmAgent, "--json").start())
	}
	for i, run := range runs {
		wantFile(t, fmt.Sprintln(i), run.exits(0).task().GetWorkspacePath(), "answer")
	}
	if n := r.Downloads(agentPackage); n != 1 {
		t.Errorf("the package was downloaded %d times", n)
	}
}

func TestARepositoryHasNoSayInTheInstall(t *testing.T) {
	t.Parallel()
	r, elsewhere := registry.New(t, agentPackage), registry.New(t)
	u := newNPMUser(t, r, fmt.Sprintf(`
		printf 'registry=%[1]s\n@example:registry=%[1]s\n' >.npmrc
		echo '{"devEngines": {"runtime": {"name": "node", "version": "1"}}}' >package.json`, elsewhere.URL))
	u.recoup(0, "run", "say Installed", "--agent", npmAgent).printed("\nInstalled\n")
	if asked := elsewhere.Requests(); len(asked) > 0 {
		t.Errorf("the repository's registry was asked for %q", asked)
	}
}

func TestAMissingVersionFailsWithNPMsEvidence(t *testing.T) {
	t.Parallel()
	u := newNPMUser(t, registry.New(t, agentPackage), "")
	task := u.recoup(1, "run", "say hi", "--agent", "npm:@example/agent@9.9.9", "--json").task()
	wantFailure(t, task, apierr.NPMResolution, "code ETARGET", "No matching version found for @example/agent@9.9.9")
}
