package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/testenv"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

var patience = flag.Duration("patience", 5*time.Minute, "kill a command that runs for longer")

// user is someone with a home and a repository of their own.
type user struct {
	t    testing.TB
	env  environ.Env
	home string
	repo string
}

// newUser returns a user whose repository holds what the script made.
func newUser(t testing.TB, script string) *user {
	t.Helper()
	home := testenv.Dir(t)
	u := &user{t: t, env: userEnv(t, home), home: home, repo: testenv.Repo(t, script)}
	t.Cleanup(func() { tearDown(u.env, t.Error) })
	return u
}

// output is a stream that can be read while its process writes to it.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

type process struct {
	*exec.Cmd
	t              testing.TB
	stdout, stderr output
}

// command prepares a program to run in the user's repository.
func (u *user) command(program string, args ...string) *process {
	u.t.Helper()
	path, err := u.env.LookPath(program, u.repo)
	if err != nil {
		u.t.Fatal(err)
	}
	// A command that hangs fails its own test, with its output.
	ctx, cancel := context.WithTimeout(u.t.Context(), *patience)
	u.t.Cleanup(cancel)
	p := &process{t: u.t, Cmd: exec.CommandContext(ctx, path, args...)}
	p.Dir, p.Env, p.Stdout, p.Stderr = u.repo, u.env, &p.stdout, &p.stderr
	return p
}

func (p *process) start() *process {
	p.t.Helper()
	if err := p.Start(); err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(func() { _ = p.Wait() }) // The test's context has killed it by now.
	return p
}

// exits waits for the process, and wants this status of it.
func (p *process) exits(status int) *process {
	p.t.Helper()
	if err := p.Wait(); p.ProcessState.ExitCode() != status {
		p.t.Fatalf("%q: %v, want exit status %d\n%s%s", p.Args, err, status, &p.stderr, &p.stdout)
	}
	return p
}

// prints waits until the process has printed the text on stderr.
func (p *process) prints(text string) {
	p.t.Helper()
	defer func() {
		if p.t.Failed() {
			p.t.Log(&p.stderr)
		}
	}()
	testenv.Eventually(p.t, "it prints "+text, func() bool { return strings.Contains(p.stderr.String(), text) })
}

// task reads the task that --json printed.
func (p *process) task() *launchv1.Task {
	p.t.Helper()
	var resp launchv1.TaskReport // `task show` prints more than the task.
	if err := protojson.Unmarshal([]byte(p.stdout.String()), &resp); err != nil {
		p.t.Fatalf("%v\n%s", err, &p.stdout)
	}
	return resp.GetTask()
}

// run reads the run that --json printed.
func (p *process) run() *recoveryv1.Run {
	p.t.Helper()
	var resp recoveryv1.GetRunResponse
	if err := protojson.Unmarshal([]byte(p.stdout.String()), &resp); err != nil {
		p.t.Fatalf("%v\n%s", err, &p.stdout)
	}
	return resp.GetRun()
}

// sh runs a script in the user's repository.
func (u *user) sh(script string) string {
	u.t.Helper()
	return testenv.Sh(u.t, u.repo, script)
}

// recoup runs a command that must exit with the status.
func (u *user) recoup(status int, args ...string) *process {
	u.t.Helper()
	return u.command("recoup", args...).start().exits(status)
}

func wantFile(t testing.TB, want string, path ...string) {
	t.Helper()
	if got, err := os.ReadFile(filepath.Join(path...)); err != nil || string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", filepath.Join(path...), got, err, want)
	}
}

// tasks returns what `task list` shows with these flags.
func (u *user) tasks(flags ...string) []*launchv1.Task {
	u.t.Helper()
	var resp launchv1.ListTasksResponse
	listed := u.recoup(0, append([]string{"task", "list", "--json"}, flags...)...).stdout.String()
	testenv.Must(0, protojson.Unmarshal([]byte(listed), &resp))(u.t)
	return resp.GetTasks()
}

func (u *user) tasksIn(state string) []*launchv1.Task {
	u.t.Helper()
	return u.tasks("--state", state)
}

// finishedRuns returns what `recovery list --finished` shows with these flags.
func (u *user) finishedRuns(flags ...string) []*recoveryv1.RunSummary {
	u.t.Helper()
	var resp recoveryv1.ListFinishedRunsResponse
	listed := u.recoup(0, append([]string{"recovery", "list", "--finished", "--json"}, flags...)...).stdout.String()
	testenv.Must(0, protojson.Unmarshal([]byte(listed), &resp))(u.t)
	return resp.GetRuns()
}

// shortWait is generous for what must not wait for a host, and far below the 2 minutes for which other work does.
const shortWait = 30 * time.Second

// promptly runs a command that must exit with the status within shortWait.
func (u *user) promptly(status int, args ...string) *process {
	u.t.Helper()
	p := u.command("recoup", args...).start()
	timer := time.AfterFunc(shortWait, func() {
		fmt.Fprintf(&p.stderr, "(The test killed it after %v.)\n", shortWait)
		_ = p.Process.Kill() // It may have just ended.
	})
	defer timer.Stop()
	return p.exits(status)
}
