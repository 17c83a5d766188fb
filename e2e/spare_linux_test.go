package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/testenv"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

// The set-up and the agent each keep what they read at their start, and count their runs in a file of the task's.
const (
	spareProject = `echo 1 >lock; echo 1 >AGENTS.md; mkdir src; echo 1 >src/code; printf '.env\nbuilt*\n' >.gitignore; echo .env >.worktreeinclude`
	spareSetup   = `echo run >>$HOME/setups-$RECOUP_TASK_ID; echo installing; echo $(cat lock .env) $FLAVOUR >built-$(cat lock)`
	spareAgent   = `cmd:echo run >>$HOME/starts-$RECOUP_TASK_ID; echo $$ >$HOME/pid-$RECOUP_TASK_ID; READ="$(cat AGENTS.md $HOME/.claude/CLAUDE.md)" exec testagent`
	// lookAround has the agent write down all that it can see.
	lookAround = "about\nsh (git status -sb; git log --oneline; git ls-files -s; find . -name .git -prune -o -printf '%p %m\\n' | sort; grep -r . --exclude=.git | sort; " +
		"echo $READ $FLAVOUR $GIT_CONFIG_PARAMETERS; env | cut -d= -f1 | sort | cksum) >$HOME/seen-$RECOUP_TASK_ID"
)

func newSpareUser(t *testing.T) *user {
	u := newUser(t, spareProject)
	u.sh("echo 1 >.env; mkdir " + u.home + "/.claude; echo 1 >" + u.home + "/.claude/CLAUDE.md")
	u.env = u.env.With("RECOUP_AGENT="+spareAgent, "RECOUP_SETUP="+spareSetup)
	return u
}

func (u *user) awaitNoDaemon() {
	u.t.Helper()
	testenv.Eventually(u.t, "the daemon is gone", func() bool { return u.command("recoup", "daemon", "status").Run() != nil })
}

// awaitSpares waits until the daemon has just so many spares, all in the state.
func (u *user) awaitSpares(count int, state launchv1.SpareState) (spares []*launchv1.Spare) {
	u.t.Helper()
	client := launchv1.NewSpareServiceClient(u.dial())
	testenv.Eventually(u.t, "the spares are "+state.String(), func() bool {
		resp, err := client.ListSpares(u.t.Context(), new(launchv1.ListSparesRequest))
		spares = resp.GetSpares()
		return err == nil && len(spares) == count && !slices.ContainsFunc(spares, func(s *launchv1.Spare) bool { return s.GetState() != state })
	})
	return spares
}

func (u *user) awaitSpare() *launchv1.Spare {
	u.t.Helper()
	return u.awaitSpares(1, launchv1.SpareState_SPARE_STATE_READY)[0]
}

// runsOf counts the lines in a file of a task's.
func (u *user) runsOf(what, taskID string) int {
	text, _ := os.ReadFile(filepath.Join(u.home, what+"-"+taskID)) // With no run there is no file.
	return strings.Count(string(text), "\n")
}

// story returns what a task's agent saw and what its user was told, without the task's own names.
func (u *user) story(run *process) string {
	task := run.task()
	seen := testenv.Must(os.ReadFile(filepath.Join(u.home, "seen-"+task.GetId())))(u.t)
	names := strings.NewReplacer(task.GetRootPath(), "ROOT", task.GetId(), "ID", ids.Short(task.GetId()), "ID")
	return names.Replace(string(seen) + run.stderr.String())
}

func TestATaskFromASpareIsLikeAColdOne(t *testing.T) {
	t.Parallel()
	const newCommit = "echo 2 >lock; echo 2 >AGENTS.md; git rm -q src/code; git commit -qam two"
	for name, c := range map[string]struct {
		hasNoSetup bool
		// change runs once the spare is ready, with its path in $spare and its task's id in $id.
		change    string
		variables []string
		flags     []string
		// setups and starts are how often each ran for the task, the spare's included.
		setups, starts    int
		isCheckedOutAgain bool
	}{
		"nothing has changed":           {variables: []string{"OLDPWD=/elsewhere"}, flags: []string{"--permissions", "all"}, setups: 1, starts: 1},
		"another way to the repository": {change: "ln -s $PWD/src ../link", flags: []string{"--repo", "../link#HEAD"}, setups: 1, starts: 1},
		"the model":                     {flags: []string{"--model", "large"}, setups: 1, starts: 2},
		"the agent's own settings":      {change: "echo 22 >$home/.claude/CLAUDE.md", setups: 1, starts: 2},
		"the agent has exited":          {change: "pid=$(cat $home/pid-$id); kill -9 $pid; while kill -0 $pid; do sleep 0.01; done", setups: 1, starts: 2},

		"a commit":             {change: newCommit, setups: 2, starts: 2, isCheckedOutAgain: true},
		"a tag":                {change: "git tag v2", setups: 2, starts: 2, isCheckedOutAgain: true},
		"the set-up":           {flags: []string{"--setup", spareSetup + "; touch built-more"}, setups: 2, starts: 2, isCheckedOutAgain: true},
		"a variable":           {variables: []string{"FLAVOUR=mint"}, setups: 2, starts: 2, isCheckedOutAgain: true},
		"what the set-up made": {change: "echo edited >$spare/built-1", setups: 2, starts: 2, isCheckedOutAgain: true},

		"with no set-up, a commit":         {hasNoSetup: true, change: newCommit, starts: 2},
		"with no set-up, an included file": {hasNoSetup: true, change: "echo 22 >.env", starts: 2},
		"with no set-up, a new hook":       {hasNoSetup: true, change: "cd .git/hooks; echo touch built >post-checkout; chmod +x post-checkout", starts: 2},
		"the rules for line endings": {
			hasNoSetup: true, change: "echo '* eol=crlf' >src/.gitattributes; git add src; git commit -qm crlf", starts: 2, isCheckedOutAgain: true,
		},
		"the user's own rules for them": {
			hasNoSetup: true, change: "mkdir -p $home/.config/git; echo '* eol=crlf' >$home/.config/git/attributes", starts: 2, isCheckedOutAgain: true,
		},
		"git's settings":        {hasNoSetup: true, change: "git sparse-checkout set none", starts: 2, isCheckedOutAgain: true},
		"the spare was edited":  {hasNoSetup: true, change: "echo stray >$spare/built", starts: 2, isCheckedOutAgain: true},
		"the spare was removed": {hasNoSetup: true, change: "git worktree remove --force $spare", starts: 2, isCheckedOutAgain: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newSpareUser(t)
			if c.hasNoSetup {
				u.env = u.env.Without("RECOUP_SETUP")
			}
			u.recoup(0, "run", "say first", "--spare")
			spare := u.awaitSpare()
			writtenAt := "stat -c %y " + spare.GetPath() + "/.gitignore"
			written := u.sh(writtenAt)
			u.sh("home=" + u.home + " spare=" + spare.GetPath() + " id=" + spare.GetId() + "; " + c.change)
			u.env = u.env.With(c.variables...)

			args := append([]string{"run", lookAround, "--json"}, c.flags...)
			warm := u.recoup(0, args...)
			cold := u.recoup(0, append(args, "--spare=false")...)
			task := warm.task()
			if task.GetId() != spare.GetId() || cold.task().GetFromSpare() {
				t.Fatalf("the spare %s did not go to just the first of the tasks\n%v\n%v", spare.GetId(), task, cold.task())
			}
			if got, want := u.story(warm), u.story(cold); got != want {
				t.Errorf("from a spare:\n%s\ncold:\n%s", got, want)
			}
			if setups, starts := u.runsOf("setups", task.GetId()), u.runsOf("starts", task.GetId()); setups != c.setups || starts != c.starts {
				t.Errorf("the set-up ran %d times and the agent started %d times, want %d and %d", setups, starts, c.setups, c.starts)
			}
			if isKept := u.sh(writtenAt) == written; isKept == c.isCheckedOutAgain {
				t.Errorf("the spare's files were kept: %v", isKept)
			}
			// What the set-up made is known not to be anyone's work.
			u.recoup(0, "task", "rm", task.GetId())
			u.wantNothingOf(spare)
		})
	}
}

// wantNothingOf waits until nothing on the machine speaks of a spare.
func (u *user) wantNothingOf(spare *launchv1.Spare) {
	u.t.Helper()
	id := ids.Short(spare.GetId())
	traces := "git worktree list; git branch; cd " + u.home + "/state; ls tasks executor/layouts executor/sessions executor/host/operations; cat executor/ports.json launch/spares.json"
	defer func() {
		if u.t.Failed() {
			u.t.Log(u.sh(traces))
		}
	}()
	testenv.Eventually(u.t, "nothing is left of the spare", func() bool {
		return !strings.Contains(u.sh(traces), id) && !hasProcessOf(spare.GetId())
	})
}

// processesOf returns the ids of a task's processes, in order.
func processesOf(taskID string) (pids []int) {
	all, _ := procfs.AllProcs() // Linux has /proc.
	for _, p := range all {
		variables, _ := p.Environ() // The process may have gone.
		if slices.Contains(variables, "RECOUP_TASK_ID="+taskID) {
			pids = append(pids, p.PID)
		}
	}
	slices.Sort(pids)
	return pids
}

func hasProcessOf(taskID string) bool { return len(processesOf(taskID)) > 0 }

func TestSparesAreShownAndLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	u := newSpareUser(t)
	u.sh("mkdir -p " + u.home + "/.config/recoup; echo 'spares: 2' >" + u.home + "/.config/recoup/config.yaml")
	u.recoup(0, "run", "say first")
	spares := u.awaitSpares(2, launchv1.SpareState_SPARE_STATE_READY)
	shown := u.recoup(0, "daemon", "status").stdout.String()
	if !regexp.MustCompile(`(?s)is idle.*(Spare .*ready\s+until\s+\d\d:\d\d,\s+[\d.]+\s+MiB.*){2}`).MatchString(shown) {
		t.Errorf("the status is\n%s", shown)
	}
	if branches := u.sh("git branch --list 'recoup/*' | wc -l"); branches != "1" || len(u.tasks()) != 1 || !hasProcessOf(spares[0].GetId()) {
		t.Errorf("there are %s branches and %d tasks, want the first task's alone, and an agent for the spare", branches, len(u.tasks()))
	}
	wantFile(t, "say first\n", u.env.Get("AGENT_LOG"))

	u.killDaemon()
	u.awaitNoDaemon()
	u.recoup(0, "daemon", "start")
	u.wantNothingOf(spares[0])
	u.wantNothingOf(spares[1])

	u.recoup(0, "run", "say second")
	spares = u.awaitSpares(2, launchv1.SpareState_SPARE_STATE_READY)
	u.recoup(0, "daemon", "stop")
	u.wantNothingOf(spares[0])
	u.wantNothingOf(spares[1])
}

func TestATaskThatCannotUseItsSpareIsStillWhole(t *testing.T) {
	t.Parallel()
	u := newSpareUser(t)
	u.recoup(0, "run", "say first", "--spare")
	spare := u.awaitSpare()
	failed := u.recoup(1, "run", "say hi", "--repo", ".#nowhere", "--json").task()
	if failed.GetId() != spare.GetId() {
		t.Fatalf("the task did not get the spare: %v", failed)
	}
	if hasProcessOf(failed.GetId()) || exists(spare.GetPath()) {
		t.Error("the failed task has kept the spare's agent or its worktree")
	}
	u.recoup(0, "task", "rm", failed.GetId())
	u.wantNothingOf(spare)

	// The next is made like that task, and so fails too.
	if why := u.awaitSpares(1, launchv1.SpareState_SPARE_STATE_FAILED)[0].GetFailure(); !strings.Contains(why, "nowhere") {
		t.Errorf("the spare failed with %q", why)
	}
	u.recoup(0, "run", "say hi", "--spare", "--repo", ".", "--folder", testenv.Dir(t)).prints("No spare is kept: they are only for tasks that have one source")
}

// Real agents start their MCP servers as the session opens, which in a spare is before there is a task.
func TestToolsThatASparesAgentHasStartedServeItsTask(t *testing.T) {
	t.Parallel()
	u := newSpareUser(t)
	u.recoup(0, "run", "say hi", "--spare")
	tools := u.mcp("--task", u.awaitSpare().GetId())
	tools.call("get_task", "{}", "error: ")
	task := u.recoup(0, "run", "say hi", "--json").task()
	tools.call("get_task", "{}", task.GetId(), task.GetSources()[0].GetCheckout().GetBranch())
}

func TestALandingHasTheSpareMadeAgain(t *testing.T) {
	t.Parallel()
	u := newSpareUser(t)
	first := u.recoup(0, "run", "sh echo 2 >lock", "--spare", "--json").task()
	stale := u.awaitSpare()
	u.recoup(0, "task", "land", first.GetId())
	u.wantNothingOf(stale)
	u.awaitSpare()
	next := u.recoup(0, "run", "say hi", "--json").task()
	wantFile(t, "2 1\n", next.GetWorkspacePath(), "built-2")
	if setups := u.runsOf("setups", next.GetId()); !next.GetFromSpare() || setups != 1 {
		t.Errorf("from a spare: %v, with %d set-ups", next.GetFromSpare(), setups)
	}
}

func TestAHookThatFailedIsNotKeptInASpare(t *testing.T) {
	t.Parallel()
	u := newSpareUser(t)
	u.sh("cd .git/hooks; echo 'test -e $HOME/online' >post-checkout; chmod +x post-checkout")
	u.recoup(0, "run", "say first", "--spare").printed("hook failed")
	if why := u.awaitSpares(1, launchv1.SpareState_SPARE_STATE_FAILED)[0].GetFailure(); !strings.Contains(why, "hook failed") {
		t.Errorf("the spare failed with %q", why)
	}
}

func TestASpareThatFailedShowsWhatItsSetUpSaid(t *testing.T) {
	t.Parallel()
	const secret = "hunter2-hunter2-hunter2"
	u := newSpareUser(t)
	u.env = u.env.With("DEPLOY_TOKEN="+secret, "RECOUP_SETUP=echo $DEPLOY_TOKEN; git symbolic-ref HEAD")
	u.recoup(0, "run", "say first", "--spare")
	why := u.awaitSpares(1, launchv1.SpareState_SPARE_STATE_FAILED)[0].GetFailure()
	if !strings.Contains(why, "not a symbolic ref") || strings.Contains(why, secret) {
		t.Errorf("the spare failed with %q", why)
	}
}

func TestWhatAnAgentWritesAsItStartsDoesNotSpoilItsSpare(t *testing.T) {
	t.Parallel()
	u := newSpareUser(t)
	u.env = u.env.With("RECOUP_AGENT=cmd:echo run >>agent-notes; exec testagent")
	u.recoup(0, "run", "say first", "--spare")
	u.awaitSpare()
	next := u.recoup(0, "run", "sh rm -r agent-notes src", "--json").task()
	if setups := u.runsOf("setups", next.GetId()); !next.GetFromSpare() || setups != 1 {
		t.Errorf("from a spare: %v, with %d set-ups", next.GetFromSpare(), setups)
	}
	u.recoup(0, "task", "rewind", next.GetId())
	wantFile(t, "run\n", next.GetWorkspacePath(), "agent-notes")
	wantFile(t, "1\n", next.GetWorkspacePath(), "src/code")
}
