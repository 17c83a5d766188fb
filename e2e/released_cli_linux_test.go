package e2e

import (
	"flag"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/testenv"
)

// releasedCommit is the release whose CLI every later server must serve.
const releasedCommit = "e5a7dae1324ff21478a957b3f2bc6a42af3336ce"

var releasedCLI = flag.String("released-cli", "", "take the released recoup from `PATH`, and do not build it from git's history")

// buildReleasedCLI returns the directory that has the released recoup.
func buildReleasedCLI(t *testing.T) string {
	dir := testenv.Dir(t)
	if *releasedCLI != "" {
		testenv.Sh(t, ".", "cp "+*releasedCLI+" "+dir+"/recoup")
		return dir
	}
	// This is no testenv.Missing: a copy of the tree without its history is whole, and nothing can be installed to mend it.
	if exec.Command(testenv.Need(t, "git"), "cat-file", "-e", releasedCommit+"^{commit}").Run() != nil {
		t.Skipf("git's history does not have the release, %.7s; fetch it, or give -released-cli", releasedCommit)
	}
	// Go's cache knows a package by its path, so with a fixed one only the first run compiles the release.
	const source = releasedHome + "-source"
	takeFixedDir(t, source)
	testenv.Sh(t, "..", "git archive "+releasedCommit+" | tar -xC "+source)
	// The dependencies come from Go's cache. Without optimization, the rest compiles sooner.
	testenv.Sh(t, source, "go build -buildvcs=false -gcflags='./...=-N -l -dwarf=false' -ldflags=-w -o "+dir+"/recoup ./cmd/recoup")
	return dir
}

func TestTheReleasedCLIWorksWithThisServer(t *testing.T) {
	t.Parallel()
	cliDir := buildReleasedCLI(t)
	for name, test := range map[string]func(releasedClient){
		"a task's life":    releasedClient.livesATask,
		"a stop":           releasedClient.stopsATurn,
		"a failure":        releasedClient.retriesAFailure,
		"a task's fix":     releasedClient.confirmsATasksFix,
		"a checkout's fix": releasedClient.fixesACheckout,
	} {
		for format, json := range map[string]bool{"text": false, "json": true} {
			t.Run(name+" in "+format, func(t *testing.T) {
				t.Parallel()
				u := newUser(t, "echo first >log")
				// Left to find a daemon, the CLI would replace this build's with its own.
				address := "unix:" + filepath.Join(socketDir(t), "socket")
				server := u.command("recoup", "serve", "--listen", address).start().serving()
				u.env = u.env.With("PATH="+cliDir+":"+u.env.Get("PATH"), "RECOUP_SERVER="+address, "RECOUP_AGENT=cmd:testagent")
				test(releasedClient{user: u, json: json})
				server.stop()
			})
		}
	}
}

// releasedClient is a user of the released CLI, who reads either its text or its JSON.
type releasedClient struct {
	*user
	json bool
}

// call runs a command in the client's format.
func (c releasedClient) call(status int, args ...string) *process {
	c.t.Helper()
	if c.json {
		args = append(args, "--json")
	}
	return c.recoup(status, args...)
}

// shows wants a text on the stdout of a process that has ended.
func (c releasedClient) shows(p *process, text string) {
	c.t.Helper()
	if !strings.Contains(p.stdout.String(), text) {
		c.t.Errorf("%q did not show %q:\n%s", p.Args, text, &p.stdout)
	}
}

// showsTask wants a process to have shown a task in a state, which reads as words in text.
func (c releasedClient) showsTask(p *process, state, words string) {
	c.t.Helper()
	if !c.json {
		c.shows(p, words)
	} else if got := enum.Name(p.task().GetState()); got != state {
		c.t.Errorf("%q shows the task as %s, want %s", p.Args, got, state)
	}
}

func (c releasedClient) showsCompleted(p *process) {
	c.t.Helper()
	c.showsTask(p, "completed", "is completed")
}

func (c releasedClient) livesATask() {
	c.showsCompleted(c.call(0, "run", loggedTurn+" ;; say hello").printed("\nhello\n"))
	task := c.tasks()[0]
	id := task.GetId()
	c.shows(c.call(0, "task", "list"), id[:8])
	c.showsCompleted(c.call(0, "task", "show", id))
	c.showsCompleted(c.call(0, "task", "watch", id).printed("\nhello\n"))

	library := testenv.Repo(c.t, "echo shelved >book")
	c.shows(c.call(0, "task", "attach", id, "--repo", library), library)
	c.showsCompleted(c.call(0, "task", "prompt", id, "read project-2/book").printed("\nshelved\n"))
	c.showsCompleted(c.call(0, "task", "detach", id, library))
	if exists(task.GetRootPath() + "/project-2") {
		c.t.Error("the detached source is still on disk")
	}

	c.call(1, "task", "rm", id).printed("--force")
	c.showsTask(c.call(0, "task", "commit", id).printed("Committed"), "completed", "take the work")
	wantOneCommit(c.user, c.repo, task)
	c.shows(c.call(0, "task", "rm", id), id[:8])
	if left := c.tasks(); len(left) > 0 || exists(task.GetRootPath()) {
		c.t.Errorf("the task or its root is still there: %v", left)
	}
}

func (c releasedClient) stopsATurn() {
	turn := newHold(c.t, c.home)
	c.call(0, "run", "sh echo agent >>log; "+turn.command(), "--detach")
	turn.await()
	task := c.tasks()[0]
	id := task.GetId()
	c.call(0, "task", "prompt", id, "sh echo dropped >>log", "--detach").printed("number 2 in line")
	c.showsTask(c.call(0, "task", "stop", id), "cancelled", "cancelled")
	c.showsTask(c.call(1, "task", "watch", id), "cancelled", "cancelled")
	c.showsCompleted(c.call(0, "task", "prompt", id, "sh echo again >>log"))
	wantFile(c.t, "first\nagent\nagain\n", task.GetWorkspacePath(), "log")
}

func (c releasedClient) retriesAFailure() {
	c.showsTask(c.call(1, "run", "say relaunched", "--repo", ".#typo"), "failed", "has failed")
	c.showsCompleted(c.call(0, "task", "recover", c.tasks()[0].GetId(), "retry_default").printed("\nrelaunched\n"))
}

func (c releasedClient) confirmsATasksFix() {
	waiting := c.call(3, "run", loggedTurn, "--gate", "grep fix log", "--with", "echo fix >>log").printed("+fix")
	c.showsTask(waiting, "awaiting_confirmation", "recovery confirm")
	task := c.tasks()[0]
	run := task.GetRunId()
	c.shows(c.call(0, "recovery", "list"), run[:8])
	c.call(0, "recovery", "confirm", run).printed("changed 1 file in the workspace")
	c.showsCompleted(c.call(0, "task", "watch", task.GetId()))
	c.shows(c.call(0, "recovery", "list", "--finished"), run[:8])
	wantFile(c.t, "first\nagent\nfix\n", task.GetWorkspacePath(), "log")
}

func (c releasedClient) fixesACheckout() {
	args := []string{"fix", "--with", "echo fix >>log", "--yes", "--", "grep fix log"}
	if c.json {
		args = slices.Insert(args, 1, "--json")
	}
	c.shows(c.recoup(0, args...), "the fix is applied")
	wantFile(c.t, "first\nfix\n", c.repo, "log")
	c.call(0, "recovery", "undo", c.finishedRuns()[0].GetAttemptId())
	wantFile(c.t, "first\n", c.repo, "log")
}
