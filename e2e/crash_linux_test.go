package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

var (
	crashes = flag.Int("crashes", 3, "kill each scenario at `N` of its failpoints, in one layout; 0 is all of them, in both")
	seed    = flag.Uint64("seed", 1, "for the choice of failpoints, and for the soak")
)

// scenario is work to crash.
type scenario struct {
	// begin sets a site up, and returns the work, and the judge of what that leaves.
	begin func(t *testing.T, processes layout) (s *site, work, judge func())
	// own picks the failpoints to crash at. The rest are other scenarios' too. Nil is all.
	own func(points []string) []string
}

var scenarios = map[string]scenario{
	"launch":   {launchScenario, nil},
	"attach":   {attachScenario, nil},
	"rewind":   {rewindScenario, nil},
	"sync":     {syncScenario, nil},
	"land":     {landScenario, nil},
	"removal":  {removalScenario, nil},
	"spare":    {spareScenario, nil},
	"rollback": {rollbackScenario, firstToLast(`step (rerun_gate|resume)`)},
	"repair":   {repairScenario, firstToLast(`run npx|remove tree|finish open_session`)},
	"stop":     {stopScenario, firstToLast(`JOB_STEP_MATERIALIZE|JOB_STEP_FINISH`)},
	"wait":     {waitScenario, inSteps(`FINISH|WAKE`)},
	"refill":   {refillScenario, inSteps(`MATERIALIZE|REFILL`)},
	"after":    {afterScenario, inSteps(`AWAIT_TASKS|MATERIALIZE|BASE_GATE`)},
	"person":   {personScenario, inSteps(`AWAIT_LEASE|AWAIT_ANSWER|CANCEL_RECOVERY`)},
	"follow":   {followScenario, inSteps(`PUBLISH|POLL|RERUN_CHECKS|COMMIT|REPLY`)},
}

// firstToLast picks the failpoints from the first that matches to the last.
func firstToLast(pattern string) func([]string) []string {
	matches := regexp.MustCompile(pattern).MatchString
	return func(points []string) []string {
		points = points[slices.IndexFunc(points, matches):]
		for !matches(points[len(points)-1]) {
			points = points[:len(points)-1]
		}
		return points
	}
}

// inSteps picks the failpoints that are passed during some steps of a job.
func inSteps(names string) func([]string) []string {
	edge := regexp.MustCompile(` (before|after) step JOB_STEP_(` + names + `)$`)
	return func(points []string) (own []string) {
		isInside := false
		for _, point := range points {
			match := edge.FindStringSubmatch(point)
			if isInside || match != nil {
				own = append(own, point)
			}
			if match != nil {
				isInside = match[1] == "before"
			}
		}
		return own
	}
}

func TestCrashMatrix(t *testing.T) {
	t.Parallel()
	if raceEnabled() {
		t.Skip("its servers are built without the race detector")
	}
	var listed sync.Map
	t.Cleanup(func() { wantEveryStep(t, &listed) })
	for i, name := range slices.Sorted(maps.Keys(scenarios)) {
		layouts := []layout{oneProcess, fourProcesses}
		if name == "spare" {
			layouts = []layout{ownDaemon} // No other server keeps spares.
		} else if *crashes > 0 {
			layouts = []layout{layouts[(uint64(i)+*seed)%2]}
		}
		for _, processes := range layouts {
			t.Run(fmt.Sprintf("%s in %d", name, len(processes)), func(t *testing.T) {
				t.Parallel()
				listed.Store(name, scenarios[name].crashEverywhere(t, processes))
			})
		}
	}
}

// wantEveryStep wants each step of a job among the failpoints that the scenarios have listed, if they all ran.
func wantEveryStep(t *testing.T, listed *sync.Map) {
	var all []string
	for name := range scenarios {
		points, ran := listed.Load(name)
		if !ran {
			return
		}
		all = append(all, points.([]string)...)
	}
	for number, name := range launchv1.JobStep_name {
		// A tidy comes only after a host has been away, which TestARequestTakesEffectWhileTheHostIsAway tries.
		if number != 0 && launchv1.JobStep(number) != launchv1.JobStep_JOB_STEP_TIDY && !slices.Contains(all, "1 before step "+name) {
			t.Errorf("no scenario crashes in %s", name)
		}
	}
}

// crashEverywhere runs a scenario once to learn its failpoints, which it returns, and then once for each.
func (sc scenario) crashEverywhere(t *testing.T, processes layout) []string {
	run := func(t *testing.T, point string) (passed []string, died bool) {
		s, work, judge := sc.begin(t, processes)
		// Those of the first run would else idle until the last of its subtests has ended.
		defer s.stopServers()
		armed, log := filepath.Join(s.home, "armed"), filepath.Join(s.home, "passed")
		testenv.Must(0, os.WriteFile(armed, []byte(point), 0o600))(t)
		testenv.Must(0, os.WriteFile(log, nil, 0o600))(t)
		work()
		s.settle()
		s.awaitLeases()
		passed, died = numbered(string(testenv.Must(os.ReadFile(log))(t))), os.Remove(armed) != nil
		judge()
		return passed, died
	}
	all, _ := run(t, "")
	if sc.own != nil {
		all = sc.own(all)
	}
	t.Logf("%d failpoints", len(all))
	points := slices.Clone(all)
	if *crashes > 0 {
		rand.New(rand.NewPCG(*seed, 0)).Shuffle(len(points), func(i, j int) { points[i], points[j] = points[j], points[i] })
		points = points[:min(len(points), *crashes)]
	}
	var tried, missed atomic.Int32
	t.Cleanup(func() {
		// How many batches some output comes in varies, so a few are not reached every time.
		if missed.Load() > 1+tried.Load()/5 {
			t.Errorf("%d of %d failpoints were not reached", missed.Load(), tried.Load())
		}
	})
	for _, point := range points {
		t.Run(strings.ReplaceAll(point, "/", ":"), func(t *testing.T) {
			t.Parallel()
			tried.Add(1)
			if _, died := run(t, point); !died {
				t.Log("it was not reached")
				missed.Add(1)
			}
		})
	}
	return all
}

var onlyReads = regexp.MustCompile(` run git (rev-parse|config|status|for-each-ref|ls-files|ls-tree|symbolic-ref|rev-list|cat-file|remote|diff|diff-index|diff-tree|merge-base|merge-tree|write-tree|commit-tree|show-ref|grep|log|reflog|check-\w+|version)$`)

// numbered turns a log of moments into "N NAME" for each.
func numbered(log string) (points []string) {
	seen := map[string]int{}
	for line := range strings.Lines(log) {
		if name := strings.Trim(line, "[]\n"); !onlyReads.MatchString(name) {
			seen[name]++
			points = append(points, fmt.Sprint(seen[name], " ", name))
		}
	}
	return points
}

const (
	project = "echo first >log; echo old >old; mkdir d; echo kept >d/kept; ln -s log link; echo cache >.gitignore"
	// The fix is made twice if it is applied twice.
	wideFix = "echo fix >>log; rm old; mkdir new; echo new >new/file; chmod +x d/kept; ln -sfn d link"
	// stray leaves a process behind, outside its parent's group.
	stray = "setsid sleep 600 >/dev/null 2>&1 & "
)

// after returns what a copy of the user's checkout holds after a script.
func (s *site) after(script string) string {
	dir := testenv.Dir(s.t)
	testenv.Sh(s.t, dir, "cp -a "+s.repo+" copy; cd copy; "+script)
	return contents(s.t, filepath.Join(dir, "copy"))
}

func (s *site) wantContents(dir string, legal ...string) {
	s.t.Helper()
	if got := contents(s.t, dir); !slices.Contains(legal, got) {
		s.t.Errorf("%s holds\n%s\nwant one of\n%s", dir, got, strings.Join(legal, "\n--\n"))
	}
}

// launchScenario is the main job: a launch, a turn, a red gate and the whole saga.
func launchScenario(t *testing.T, processes layout) (*site, func(), func()) {
	s := newSite(newUser(t, project), processes)
	const turn = "echo agent >>log"
	before, talked, fixed := s.after(":"), s.after(turn), s.after(turn+"; "+wideFix)
	var command *process
	return s, func() {
			command = s.try("run", "once-1.\nsh "+stray+turn, "--gate", stray+"grep fix log", "--with", stray+wideFix, "--yes")
		}, func() {
			tasks, _ := s.check()
			s.wantContents(s.repo, before)
			switch {
			case len(tasks) != 1:
				t.Errorf("there are %d tasks after:\n%s", len(tasks), &command.stderr)
			case tasks[0].GetState() == launchv1.TaskState_TASK_STATE_COMPLETED:
				s.wantContents(tasks[0].GetWorkspacePath(), fixed)
			default:
				wantFailure(t, tasks[0], apierr.TurnInterrupted)
				s.wantContents(tasks[0].GetWorkspacePath(), before, talked)
			}
		}
}

// rollbackScenario is a fix that does not work, in a checkout with uncommitted work.
func rollbackScenario(t *testing.T, processes layout) (*site, func(), func()) {
	s := newSite(newUser(t, project), processes)
	s.sh("echo mine >>log; echo mine >untracked; echo mine >cache")
	before := s.after(":")
	return s, func() { s.try("fix", "--with", wideFix, "--yes", "--attempts", "1", "--", "false") }, func() {
		if _, runs := s.check(); len(runs) != 1 || runs[0].GetState() != recoveryv1.RunState_RUN_STATE_RETRY_FAILED {
			t.Errorf("the runs are %v", runs)
		}
		s.wantContents(s.repo, before)
	}
}

// attachScenario adds a repository and a folder, which moves a running agent.
func attachScenario(t *testing.T, processes layout) (*site, func(), func()) {
	s, library, folder := newSite(newUser(t, project), processes), testenv.Repo(t, "echo 1 >library"), testenv.Dir(t)
	s.guard(library)
	task := s.recoup(0, "run", "once-1.\nsh echo agent >>log", "--json").task()
	work := contents(t, task.GetWorkspacePath())
	attach := []string{"task", "attach", task.GetId(), "--repo", library, "--folder", folder}
	var command *process
	return s, func() { command = s.try(attach...) }, func() {
		tasks, _ := s.check()
		if n := len(tasks[0].GetSources()); n != 3 && (n != 1 || command.ProcessState.Success()) {
			t.Errorf("the task has %d sources after:\n%s", n, &command.stderr)
		}
		s.wantContents(task.GetWorkspacePath(), work)
		s.recoup(0, attach...)
		s.recoup(0, "task", "prompt", task.GetId(), "read project-2/library").printed("\n1\n")
	}
}

// everything is what a rewind puts back besides the files.
const everything = "git rev-parse HEAD; git symbolic-ref HEAD; git ls-files --stage"

// rewindScenario undoes a turn that committed, and changed files in every way, in two worktrees.
func rewindScenario(t *testing.T, processes layout) (*site, func(), func()) {
	s, library := newSite(newUser(t, project), processes), testenv.Repo(t, "echo 1 >library")
	s.guard(library)
	task := s.recoup(0, "run", "sh cd project; echo staged >>log; git add log; echo mine >untracked", "--repo", s.repo, "--repo", library, "--json").task()
	state := func() (all string) {
		for _, source := range task.GetSources() {
			dir := source.GetCheckout().GetPath()
			all += contents(t, dir) + testenv.Sh(t, dir, everything)
		}
		return all
	}
	before := state()
	s.recoup(0, "task", "prompt", task.GetId(), "sh cd project; "+wideFix+"; rm untracked; git commit -qam wide; echo 2 >../project-2/library")
	after := state()
	var command *process
	return s, func() { command = s.try("task", "rewind", task.GetId()) }, func() {
		tasks, _ := s.check()
		now, isRecorded := state(), len(tasks[0].GetRewinds()) == 1
		if isWhole := now == before && isRecorded || now == after && !isRecorded && !command.ProcessState.Success(); !isWhole {
			t.Errorf("the worktrees hold\n%s\nand the task is %v, after:\n%s", now, tasks[0], &command.stderr)
		}
		if isRecorded {
			s.recoup(0, "task", "rewind", task.GetId(), tasks[0].GetRewinds()[0].GetPreviousCheckpointId())
		}
		if now := state(); now != after {
			t.Errorf("with the rewind taken back, the worktrees hold\n%s\nwant\n%s", now, after)
		}
	}
}

// repairScenario is a launch that must replace its agent's damaged tree.
func repairScenario(t *testing.T, processes layout) (*site, func(), func()) {
	u := newNPMUser(t, "11")
	u.damage("cp -a . ../sibling; rm $agent/lib.js")
	s, npx := newSite(u.user, processes), filepath.Dir(u.tree())
	sibling := contents(t, npx+"/sibling")
	return s, func() { s.try("run", "Hello", "--agent", "npm:"+u.agent.Spec()) }, func() {
		tasks, _ := s.check()
		if tasks[0].GetActiveError() != nil {
			wantFailure(t, tasks[0], apierr.TurnInterrupted)
		}
		s.wantContents(npx+"/sibling", sibling)
		if left := testenv.Sh(t, npx, "ls -A | grep -vx sibling; test -s "+u.tree()+"/node_modules/@example/agent/lib.js"); left != filepath.Base(u.tree()) {
			t.Errorf("npm's cache holds %s", left)
		}
	}
}

func TestAReleaseBuildHasNoFailpoints(t *testing.T) {
	t.Parallel()
	newUser(t, "")
	if strings.Contains(string(testenv.Must(os.ReadFile(filepath.Join(binDir, "recoup")))(t)), "RECOUP_FAILPOINTS") {
		t.Error("it has them")
	}
}
