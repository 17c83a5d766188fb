package e2e

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/recoup/recoup/internal/server/rpc"
	"github.com/recoup/recoup/internal/testenv"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

var buildWithFailpoints = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "build", withoutDebugData, "-tags", "failpoints", "-o", filepath.Join(binDir, "failpoints", "recoup"), "../cmd/recoup").CombinedOutput()
})

// layout is which services share a process.
type layout [][]string

var (
	oneProcess    = layout{{"launch", "recovery", "materializer", "executor"}}
	fourProcesses = layout{{"launch"}, {"recovery"}, {"materializer"}, {"executor"}}
	// ownDaemon is one process too, in the place of the user's daemon.
	ownDaemon = layout{{daemonName, "launch", "recovery", "materializer", "executor"}}
)

const daemonName = "daemon"

// site is a user whose servers are started again whenever they die.
type site struct {
	*user
	// repos are the user's, each with its state before Recoup came.
	repos map[string]string
	conns map[string]*grpc.ClientConn
	// stopServers ends them before the test's end does.
	stopServers context.CancelFunc

	mu      sync.Mutex
	servers []*os.Process
}

func newSite(u *user, processes layout) *site {
	if out, err := buildWithFailpoints(); err != nil {
		u.t.Fatalf("%v\n%s", err, out)
	}
	// A test's own directory is too long for a socket.
	sockets := testenv.Must(os.MkdirTemp("", "recoup-"))(u.t)
	u.t.Cleanup(func() { os.RemoveAll(sockets) })
	s := &site{user: u, repos: map[string]string{}, conns: map[string]*grpc.ClientConn{}, servers: make([]*os.Process, len(processes))}
	u.env = u.env.With("PATH="+filepath.Join(binDir, "failpoints")+":"+u.env.Get("PATH"), "RECOUP_FAILPOINTS="+u.home, "RECOUP_AGENT=cmd:testagent")
	u.env = u.env.With("TMPDIR=" + testenv.Dir(u.t))
	for _, names := range processes {
		socket := filepath.Join(sockets, names[0])
		if names[0] == daemonName {
			socket, names = u.daemonSocket(), names[1:]
			u.recoup(0, "daemon", "stop")
		}
		conn := testenv.Must(rpc.Dial(rpc.Address{Socket: socket}, rpc.Credentials{}))(u.t)
		u.t.Cleanup(func() { conn.Close() })
		for _, name := range names {
			s.conns[name], u.env = conn, u.env.With("RECOUP_"+strings.ToUpper(name)+"=unix:"+socket)
		}
	}
	u.env = u.env.With("RECOUP_SERVER="+u.env.Get("RECOUP_LAUNCH"), "RECOUP_RECOVERY_SERVER="+u.env.Get("RECOUP_RECOVERY"))
	var ctx context.Context
	ctx, s.stopServers = context.WithCancel(u.t.Context())
	for i, names := range processes {
		args := []string{"serve"}
		if names[0] != daemonName {
			args = append([]string{"serve", "--listen", "unix:" + filepath.Join(sockets, names[0])}, names...)
		}
		s.supervise(ctx, i, args)
	}
	s.guard(u.repo)
	s.awaitServers()
	return s
}

func (s *site) supervise(ctx context.Context, i int, args []string) {
	var log output
	var running sync.WaitGroup
	env := s.env
	running.Go(func() {
		for ctx.Err() == nil {
			cmd := exec.CommandContext(ctx, filepath.Join(binDir, "failpoints", "recoup"), args...)
			cmd.Env, cmd.Stderr, cmd.Cancel = env, &log, func() error { return cmd.Process.Signal(os.Interrupt) }
			if cmd.Start() != nil {
				return
			}
			s.mu.Lock()
			s.servers[i] = cmd.Process
			s.mu.Unlock()
			if _ = cmd.Wait(); cmd.ProcessState.ExitCode() > 0 && ctx.Err() == nil {
				s.t.Errorf("%q died by itself", args)
				return
			}
		}
	})
	s.t.Cleanup(func() {
		if running.Wait(); s.t.Failed() {
			s.t.Logf("%q:\n%s", args, regexp.MustCompile(`.*"INFO".*\n`).ReplaceAllString(log.String(), ""))
		}
	})
}

func (s *site) awaitServers() {
	for name, conn := range s.conns {
		testenv.Eventually(s.t, name+" answers", func() bool {
			conn.ResetConnectBackoff()
			_, err := grpc_health_v1.NewHealthClient(conn).Check(s.t.Context(), &grpc_health_v1.HealthCheckRequest{}, grpc.WaitForReady(true))
			return err == nil
		})
	}
}

// contents returns all that a directory holds, git's own files aside: kinds, modes, targets and bytes.
func contents(t testing.TB, dir string) string {
	return testenv.Sh(t, dir, `find . -name .git -prune -o -printf '%p %y %m %l\n' | sort; find . -name .git -prune -o -type f -print0 | sort -z | xargs -0r tail -vn +1`)
}

const (
	gitState = `git for-each-ref | grep -Ev 'refs/(heads|remotes/origin)/recoup/'; git symbolic-ref HEAD; git ls-files --stage`
	gitLocks = `find .git -name '*.lock' ! -name 'recoup*'`
)

// guard has the checker see that a repository's own branches and index stay as they are, and that no lock is left.
func (s *site) guard(repo string) { s.repos[repo] = testenv.Sh(s.t, repo, gitState) }

// try runs a command that a crash may cut short, and so may end in any way.
func (s *site) try(args ...string) *process {
	p := s.command("recoup", args...).start()
	_ = p.Wait()
	return p
}

func isAtRest(t *launchv1.Task) bool { return len(t.GetJobs()) == 0 }

// await returns a task, removed or not, once the condition holds. Unlike `task watch` it can end amid a
// job. Like it, it supplies the variables that a host has lost.
func (s *site) await(id, what string, holds func(*launchv1.Task) bool) (task *launchv1.Task) {
	ctx, launch := s.t.Context(), launchv1.NewLaunchServiceClient(s.conns["launch"])
	supply := &launchv1.SupplyEnvironmentRequest{TaskId: id, Environment: new(commonv1.Environment)}
	for _, entry := range s.env {
		supply.Environment.Variables = append(supply.Environment.Variables, []byte(entry))
	}
	held := false
	defer func() {
		if !held {
			s.t.Log(task)
		}
	}()
	testenv.Eventually(s.t, what, func() bool {
		s.awaitServers()
		resp, err := launch.GetTask(ctx, &launchv1.GetTaskRequest{TaskId: id, EvenIfRemoved: true})
		if err != nil {
			return false
		}
		task = resp.GetTask()
		if task.GetWaitingForEnvironment() {
			_, _ = launch.SupplyEnvironment(ctx, supply) // If a crash cuts it off, the task still waits at the next look.
		}
		held = holds(task)
		return held
	})
	return task
}

// settle follows all work to its end, as a user who came back would, and returns the tasks and the runs.
func (s *site) settle() (tasks []*launchv1.Task, runs []*recoveryv1.RunSummary) {
	ctx, launch, recovery := s.t.Context(), launchv1.NewLaunchServiceClient(s.conns["launch"]), recoveryv1.NewRecoveryServiceClient(s.conns["recovery"])
	testenv.Eventually(s.t, "all work has ended", func() bool {
		s.awaitServers()
		listed, tasksErr := launch.ListTasks(ctx, &launchv1.ListTasksRequest{PageSize: 1000})
		open, openErr := recovery.ListActiveRuns(ctx, &recoveryv1.ListActiveRunsRequest{})
		ended, err := recovery.ListFinishedRuns(ctx, &recoveryv1.ListFinishedRunsRequest{PageSize: 1000})
		tasks, runs = listed.GetTasks(), ended.GetRuns()
		atRest := len(open.GetRuns()) == 0
		for _, t := range tasks {
			if len(t.GetJobs()) > 0 {
				atRest = false
				s.try("task", "watch", t.GetId())
			}
		}
		for _, r := range open.GetRuns() {
			s.try("recovery", "watch", r.GetAttemptId())
		}
		return atRest && errors.Join(tasksErr, openErr, err) == nil
	})
	return tasks, runs
}

// check is what must hold after any crash, whatever the work was. It returns the tasks and runs, at rest.
func (s *site) check() ([]*launchv1.Task, []*recoveryv1.RunSummary) {
	tasks, runs := s.settle()
	s.awaitLeases()
	s.nothing("a scratch copy or an operation's log", func() []string { return s.inState("executor/scratch/*/*", "*/host/operations/*") })

	owned := map[string]bool{}
	for _, t := range tasks {
		s.recoup(0, "task", "stop", t.GetId())
		if t.GetState() == launchv1.TaskState_TASK_STATE_CANCELLED && t.GetRootPath() == "" {
			// Its row does not name what a launch that was cut off has made, but its removal must find all of that.
			s.recoup(0, "task", "rm", t.GetId())
		}
		owned[t.GetRootPath()], owned[filepath.Join(t.GetRootPath(), ".recoup-task.json")] = true, true
		for _, source := range t.GetSources() {
			owned[source.GetCheckout().GetPath()], owned[source.GetCheckout().GetBranch()] = true, true
			if _, err := os.Stat(source.GetCheckout().GetPath()); err != nil && t.GetRootPath() != "" {
				s.t.Errorf("a source is not on disk: %v", err)
			}
		}
	}
	made := s.inState("tasks/*", "tasks/*/*")
	for repo, before := range s.repos {
		if now := testenv.Sh(s.t, repo, gitState+"; "+gitLocks); now != before {
			s.t.Errorf("%s has gone from\n%s\nto\n%s", repo, before, now)
		}
		made = append(made, strings.Fields(testenv.Sh(s.t, repo, `git branch --list --format '%(refname:short)' 'recoup/*'; git worktree list --porcelain | sed -n '2,$s/^worktree //p'`))...)
	}
	if orphans := slices.DeleteFunc(made, func(name string) bool { return owned[name] }); len(orphans) > 0 {
		s.t.Errorf("no task owns %q", orphans)
	}
	s.nothing("a process", s.children)
	s.nothing("a temporary file", func() []string { return testenv.Must(filepath.Glob(s.env.Get("TMPDIR") + "/recoup-*"))(s.t) })

	prompts, _ := os.ReadFile(s.env.Get("AGENT_LOG"))
	for _, marked := range promptMark.FindAll(prompts, -1) {
		// A recap quotes earlier prompts, after "User: ".
		if n := bytes.Count(append([]byte("\n"), prompts...), append([]byte("\n"), marked...)); n > 1 {
			s.t.Errorf("%s was sent %d times", marked, n)
		}
	}
	return tasks, runs
}

// promptMark is the first line of a prompt that must be sent at most once.
var promptMark = regexp.MustCompile(`(?m)^once-\d+\.`)

// nothing waits for what goes in the background to be gone.
func (s *site) nothing(what string, find func() []string) {
	s.t.Helper()
	defer func() {
		if left := find(); len(left) > 0 {
			s.t.Log(left)
		}
	}()
	testenv.Eventually(s.t, "there is not "+what+" left", func() bool { return len(find()) == 0 })
}

func (s *site) inState(patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		paths = append(paths, testenv.Must(filepath.Glob(filepath.Join(s.env.Get("RECOUP_HOME"), pattern)))(s.t)...)
	}
	return paths
}

// children returns the user's processes that are not servers.
func (s *site) children() (found []string) {
	for _, dir := range testenv.Must(filepath.Glob("/proc/[0-9]*"))(s.t) {
		env, _ := os.ReadFile(dir + "/environ")
		line, _ := os.ReadFile(dir + "/cmdline")
		if bytes.Contains(env, []byte("\x00HOME="+s.home+"\x00")) && !bytes.Contains(line, []byte("\x00serve\x00")) {
			found = append(found, string(line))
		}
	}
	return found
}

func (s *site) awaitLeases() {
	s.nothing("a lease", func() (held []string) {
		resp, err := executorv1.NewWorkspaceServiceClient(s.conns["executor"]).ListLeases(s.t.Context(), &executorv1.ListLeasesRequest{})
		for _, lease := range resp.GetLeases() {
			held = append(held, lease.String())
		}
		if err != nil {
			return []string{err.Error()}
		}
		return held
	})
}
