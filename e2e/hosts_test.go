//go:build linux

package e2e

import (
	"bufio"
	"crypto/sha512"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
)

// terminalSuite is the part that needs a pseudo-terminal. It is filled in on the systems where tests have one.
var terminalSuite = map[string]func(*target){}

// TestHosts is the one suite that every kind of host passes.
func TestHosts(t *testing.T) {
	t.Parallel()
	each := func(t *testing.T, open func(*testing.T) *target, tests map[string]func(*target)) {
		for name, test := range tests {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(open(t))
			})
		}
	}
	suite := func(t *testing.T, open func(*testing.T) *target) {
		each(t, open, map[string]func(*target){
			"stale metadata, by a wrapper": (*target).healsByWrapper,
			"stale metadata, by real npm":  (*target).healsWithRealNPM,
			"work goes out and comes back": (*target).roundTrip,
			"a conflict and a landing":     (*target).resolvesAndLands,
			"a rewind and a restore":       (*target).rewindsAndRestores,
			"a cut connection":             (*target).survivesACut,
			"a command, rules and a prune": (*target).runsACommand,
			"a wait, and a look back":      (*target).waitsAndLooksBack,
			"a red base, after and a sync": (*target).buildsOnAnother,
			"a pull request":               (*target).followsAPullRequest,
			"a spare":                      (*target).keepsASpareOrSaysWhyNot,
		})
		each(t, open, terminalSuite)
	}
	t.Run("local", func(t *testing.T) { suite(t, localTarget) })
	t.Run("ssh", func(t *testing.T) {
		suite(t, sshTarget)
		each(t, sshTarget, map[string]func(*target){
			"an unknown key":      (*target).refusesAStranger,
			"a partial clone":     (*target).refusesAPartialClone,
			"SHA-256 ids":         (*target).carriesSHA256,
			"a later push":        (*target).followsLater,
			"no node":             (*target).findsNode,
			"another platform":    (*target).needsABinary,
			"the user's settings": (*target).followsSSHSettings,
		})
	})
	t.Run("docker", func(t *testing.T) {
		userEnv(t, t.TempDir()) // The image needs the programs built.
		engine := dockerEngine(t)
		suite(t, dockerTarget(engine))
		t.Run("an image", func(t *testing.T) { testImageHost(t, engine) })
		t.Run("a container that is removed", func(t *testing.T) { testRemovedContainer(t, engine) })
		t.Run("pulled work stays", func(t *testing.T) { testPulledWorkStays(t, engine) })
		t.Run("a host that is gone", func(t *testing.T) { testGoneHost(dockerTarget(engine)(t)) })
	})
}

func (h *target) run(status int, args ...string) *process {
	h.t.Helper()
	return h.recoup(status, append([]string{"run", "--host", h.host, "--json"}, args...)...)
}

func (h *target) tree(spec string) string {
	return filepath.Join(h.home, ".npm/_npx", fmt.Sprintf("%.8x", sha512.Sum512([]byte(spec))))
}

// heals launches agent@1.0.1 on a host whose metadata is stale.
func (h *target) heals() {
	tree, other := h.tree("agent@1.0.1"), h.tree("agent@1.0.0")
	h.sh(fmt.Sprintf("mkdir -p %s %s; touch %[1]s/stale %[2]s/keep", tree, other))
	run := h.run(0, "say It works", "--agent", "npm:agent@1.0.1").printed("Healed (stale_metadata)", "\nIt works\n")
	if task := run.task(); task.GetActiveError() != nil {
		h.t.Errorf("the task shows %v", task.GetActiveError())
	}
	wantFile(h.t, tree+"/node_modules/.bin/agent\n", h.home, "ran")
	wantFile(h.t, "", other, "keep")
	if _, err := os.Stat(tree + "/stale"); err == nil {
		h.t.Error("the stale tree is still there")
	}
	if _, err := os.Stat(h.user.home + "/.npm"); err == nil && h.host != "local" {
		h.t.Error("the control plane's own npm cache was touched")
	}

	h.recoup(0, "task", "stop", run.task().GetId())
	if out := h.recoup(0, "cache", "repair", "agent@1.0.0", "--host", h.host).stdout.String(); !strings.Contains(out, "Removed") {
		h.t.Errorf("a repair on the host said %q", out)
	}
}

func (h *target) healsByWrapper() {
	h.sh(fmt.Sprintf("mkdir %s/first; install %s %[1]s/first/npx", h.home, testenv.Must(filepath.Abs("testdata/npx.js"))(h.t)))
	h.heals()
	rest := " --workspaces=false --global=false --dry-run=false --bin-links=true --cache=" + h.home + "/.npm --package=agent@1.0.1 -c exit 0\n"
	wantFile(h.t, "--yes --prefer-offline"+rest+
		"npm error code ETARGET\nnpm error notarget No matching version found for agent@1.0.1.\n"+
		"--yes --prefer-online --prefer-offline=false --include=optional"+rest, h.home, "npx.log")
	wantFile(h.t, "", h.tree("agent@1.0.1"), "fresh")
}

func (h *target) healsWithRealNPM() {
	registry := h.command(h.shell[0], append(h.shell[1:], "testregistry")...)
	registry.Stdout = nil
	in, out := testenv.Must(registry.StdinPipe())(h.t), testenv.Must(registry.StdoutPipe())(h.t)
	defer in.Close()
	registry.start()
	if line, _ := bufio.NewReader(out).ReadString('\n'); line != "ready\n" {
		h.t.Fatalf("the registry did not start: %s", &registry.stderr)
	}
	h.heals()
}

func (h *target) runsACommand() {
	task := h.run(3, "execute ls", "--agent", "cmd:testagent").task()
	id := task.GetId()
	command := h.command("recoup", "task", "exec", id, "--", "sh", "-c", `node -p 'fs.readFileSync(0).length + ""'; echo "$PWD $RECOUP_PORT" >&2; exit 5`)
	command.Stdin = strings.NewReader(strings.Repeat("x", 1<<20))
	command.start().exits(5).printed(fmt.Sprint(task.GetWorkspacePath(), " ", task.GetFirstPort()))
	if got := strings.TrimSpace(command.stdout.String()); got != "1048576" || task.GetFirstPort() == 0 {
		h.t.Errorf("the command has read %s bytes, and the port is %d", got, task.GetFirstPort())
	}
	h.recoup(127, "task", "exec", id, "--", "no-such-program")

	h.recoup(0, "task", "answer", id, "always", "--for", "repo")
	h.recoup(0, "task", "watch", id)
	wantParts(h.t, "the rules", h.recoup(0, "rules", "list", "--task", id).stdout.String(), "ls *")
	wantParts(h.t, "the prune", h.recoup(0, "task", "prune").stdout.String(), "Removed", "it changed nothing")
}

func (h *target) keepsASpareOrSaysWhyNot() {
	said := h.run(0, "say hi", "--agent", "cmd:testagent", "--spare").stderr.String()
	isRefused := strings.Contains(said, "No spare is kept: they are only for tasks on this machine")
	if isRefused != (h.host != "local") {
		h.t.Errorf("on %s, a run with --spare says:\n%s", h.host, said)
	}
}

func (h *target) rewindsAndRestores() {
	task := h.run(0, "write kept 1", "--agent", "cmd:testagent").task()
	id := task.GetId()
	h.recoup(0, "task", "prompt", id, "sh git clean -qfd")
	h.recoup(0, "task", "rewind", id)
	wantFile(h.t, "1\n", task.GetWorkspacePath(), "kept")

	h.recoup(0, "task", "rm", id, "--force")
	h.recoup(0, "task", "restore", id)
	if got := h.sh("git show " + task.GetSources()[0].GetCheckout().GetBranch() + "-restored:kept"); got != "1" {
		h.t.Errorf("the restored file holds %q", got)
	}
}

func (h *target) resolvesAndLands() {
	h.sh("echo first >log; git add -A; git commit -qm log")
	task := h.run(0, "sh echo mine >>log", "--agent", "cmd:testagent", "--gate", "true", "--with", `printf 'first\nboth\n' >log`).task()
	h.sh("echo theirs >>log; git commit -qam theirs")
	if shown := h.recoup(0, "task", "show", task.GetId()).stdout.String(); !strings.Contains(shown, "would conflict in log") {
		h.t.Errorf("it shows %s", shown)
	}
	h.recoup(0, "task", "land", task.GetId(), "--yes", "--rm").printed("merge_conflict")
	if got := h.sh("git log --format=%s -1 HEAD^; cat log; git status --porcelain"); got != "theirs\nfirst\nboth" {
		h.t.Errorf("the checkout has %s", got)
	}
	id := h.run(0, "write more 1", "--agent", "cmd:testagent", "--land").task().GetId()
	h.recoup(0, "task", "prompt", id, "write more 2", "--env", "OTHER=1")
	if got := h.sh("git log --format=%an -- more"); got != "Test\nTest" {
		h.t.Errorf("the author of what --land has landed is %q", got)
	}
}

func (h *target) roundTrip() {
	h.sh("echo 41 >answer; git add -A; git commit -qm 'not pushed anywhere'; git clone -q --depth 1 file://$PWD ../shallow; mkdir ../notes")
	h.env = h.env.With("PRIVATE=home", "NAMED=sent")
	run := h.run(0, "sh echo $PRIVATE/$NAMED ;; write new 1", "--agent", "cmd:testagent", "--env", "NAMED",
		"--gate", `read -r n <answer; test $n = 42`, "--with", "echo 42 >answer", "--yes")
	task := run.printed("problem", "unlocked the workspace").task()
	id := task.GetId()
	wantHealed(h.t, task)
	wantFile(h.t, "42\n", task.GetWorkspacePath(), "answer")
	if diff := h.recoup(0, "task", "diff", id).stdout.String(); !strings.Contains(diff, "+42") || !strings.Contains(diff, "b/new") {
		h.t.Errorf("the diff is %s", diff)
	}

	attach := h.recoup(0, "task", "attach", id, "--repo", "../shallow#HEAD", "--json")
	if h.host != "local" {
		run.printed("\n/sent\n")
		if !strings.HasPrefix(task.GetWorkspacePath(), h.home) || attach.task().GetWorkspacePath() != task.GetWorkspacePath() || strings.Contains(attach.stderr.String(), "Started the agent") {
			h.t.Errorf("the attach gave %v\n%s", attach.task(), &attach.stderr)
		}
		h.recoup(2, "task", "attach", id, "--folder", "../notes").printed("cannot be linked")
		h.recoup(0, "task", "prompt", id, "read ../shallow/answer").printed("\n41\n")
	}

	// A second pull moves the branch of the first, until the user has made it theirs.
	pull := func() string {
		out := h.recoup(0, "task", "pull", id).stdout.String()
		return strings.TrimSuffix(strings.Fields(out)[7], ",")
	}
	branch := pull()
	h.recoup(0, "task", "prompt", id, "sh cd "+task.GetWorkspacePath()+"; echo 2 >new; echo forced >.gitignore; echo 3 >forced; git add -f forced")
	if again := pull(); again != branch || h.sh("git show "+branch+":answer "+branch+":new "+branch+":forced; git status --porcelain") != "42\n2\n3" {
		h.t.Errorf("the pulls made %s and %s", branch, again)
	}
	mine := h.sh("git switch -q " + branch + "; git commit -q --allow-empty -m mine; git switch -q main; git rev-parse " + branch)
	if again := pull(); again == branch || h.sh("git rev-parse "+branch) != mine {
		h.t.Errorf("a pull moved the user's commit on %s", branch)
	}
}

// cut kills the user's ssh or docker, and returns the list of all that there have been.
func (h *target) cut() []byte {
	pids, _ := os.ReadFile(h.user.home + "/connections") // The local host has none.
	for pid := range strings.FieldsSeq(string(pids)) {
		// Those that have ended are no longer the user's docker or ssh.
		if env, _ := os.ReadFile("/proc/" + pid + "/environ"); strings.Contains(string(env), "HOME="+h.user.home+"\x00") {
			testenv.Must(0, syscall.Kill(testenv.Must(strconv.Atoi(pid))(h.t), syscall.SIGKILL))(h.t)
		}
	}
	return pids
}

func (h *target) survivesACut() {
	const wait = `node -e 'const t = setInterval(() => fs.existsSync(process.env.HOME + "/go") && clearInterval(t), 20)'`
	run := h.command("recoup", "run", "burst 100 ;; say waiting ;; sh "+wait+" ;; burst 3000", "--agent", "cmd:testagent", "--host", h.host).start()
	run.prints("\nwaiting\n")
	pids := h.cut()
	h.sh("touch " + h.home + "/go")

	var want strings.Builder
	for _, n := range []int{100, 3000} {
		for i := range n {
			fmt.Fprintln(&want, "line", i+1)
		}
		if n == 100 {
			want.WriteString("waiting\n")
		}
	}
	if said := run.exits(0).stderr.String(); !strings.Contains(said, want.String()) || strings.Count(said, "line 1\n") != 2 {
		h.t.Errorf("the turn has a gap or a repeat:\n%.2000s", said)
	}
	if now, _ := os.ReadFile(h.user.home + "/connections"); h.host != "local" && len(now) == len(pids) {
		h.t.Error("no connection was cut")
	}
}

func (h *target) refusesAPartialClone() {
	h.sh(`for n in 1 2; do echo $n >answer; git add -A; git commit -qm $n; done
		git config uploadpack.allowFilter true; git clone -q --filter=blob:none file://$PWD ../partial`)
	failed := h.run(1, "read answer", "--agent", "cmd:testagent", "--repo", "../partial").task()
	wantFailure(h.t, failed, apierr.RepositoryUnusable, "git fetch --refetch --no-filter")
	h.sh("git -C ../partial fetch -q --refetch --no-filter")
	h.recoup(0, "task", "recover", failed.GetId(), "retry").printed("\n2\n")
}

func (h *target) carriesSHA256() {
	repo := testenv.Dir(h.t)
	testenv.Sh(h.t, repo, "git init -q -b main --object-format=sha256; echo 1 >f; git add f; git commit -qm one")
	task := h.run(0, "write f 2", "--agent", "cmd:testagent", "--repo", repo).task()
	h.recoup(0, "task", "pull", task.GetId())
	if got := testenv.Sh(h.t, repo, "git show "+task.GetSources()[0].GetCheckout().GetBranch()+":f"); got != "2" {
		h.t.Errorf("the work came back as %q", got)
	}
}
