package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/testenv"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

// lander makes a user's moves on the task that they will land next. Each turn adds a file work-N, and that
// name to the file list, where it conflicts with every other task's. A move ends with the task at rest.
type lander struct {
	*soak
	r *rand.Rand
	// task is nil until one has been started.
	task *launchv1.Task
	// kept is what the worktree held after each turn.
	kept []keptState
}

type keptState struct{ checkpoint, contents string }

// move takes the kinds of move in turn, so that a short soak has each.
func (l *lander) move(step int) {
	moves := []func(){l.wait, l.rewind, l.land, l.sync, l.turn, l.land}
	if l.task == nil {
		l.turn()
	}
	if l.task != nil {
		moves[step%len(moves)]()
	}
}

func (l *lander) rest() { l.task = l.await(l.task.GetId(), "the task is at rest", isAtRest) }

// work returns the names of a tree's work. Its list must have each of them once, and nothing else.
func (s *soak) work(dir string) []string {
	files := strings.Fields(testenv.Sh(s.t, dir, "ls | grep ^work- | sort"))
	if listed := strings.Fields(testenv.Sh(s.t, dir, "tail -n +2 list | sort")); !slices.Equal(listed, files) {
		s.t.Errorf("%s has the files %q, and lists %q", dir, files, listed)
	}
	return files
}

func (l *lander) wantWork(want ...string) {
	has := l.work(l.task.GetWorkspacePath())
	if slices.ContainsFunc(want, func(name string) bool { return !slices.Contains(has, name) }) {
		l.t.Errorf("task %s has %q, and so lacks some of %q", l.task.GetId(), has, want)
	}
}

func (l *lander) turn() { l.prompt(fmt.Sprintf("once-%d.", l.serial.Add(1))) }

// wait has no mark, since a prompt that a limit has refused is sent again.
func (l *lander) wait() {
	if l.prompt(fmt.Sprintf("once limit-%d limit", l.serial.Add(1))) {
		l.count("waits")
	}
}

// prompt wants a turn that was acknowledged to get its work done, whatever is killed.
func (l *lander) prompt(firstOrder string) (acknowledged bool) {
	name := fmt.Sprint("work-", l.serial.Add(1))
	prompt := fmt.Sprintf("%s\nsh touch %s; grep -qx %[2]s list || echo %[2]s >>list", firstOrder, name)
	args := []string{"task", "prompt", l.task.GetId(), prompt}
	if l.task == nil {
		args = []string{"run", prompt, "--repo", l.trunk, "--agent", "cmd:testagent -resumes", "--keep-going", "--retries", "20", "--gate", "true", "--with", keepBothSides + " list"}
	}
	p := l.try(append(args, "--detach", "--json")...)
	if !p.ProcessState.Success() {
		if l.task != nil {
			l.rest()
		}
		return false
	}
	l.task = p.task()
	l.rest()
	l.wantCompleted(l.task)
	l.wantWork(name)
	l.keep()
	return true
}

func (l *lander) keep() {
	var listed struct{ Checkpoints []struct{ ID string } }
	if p := l.try("task", "checkpoints", l.task.GetId(), "--json"); p.ProcessState.Success() {
		testenv.Must(0, json.Unmarshal([]byte(p.stdout.String()), &listed))(l.t)
		l.kept = append(l.kept, keptState{listed.Checkpoints[len(listed.Checkpoints)-1].ID, contents(l.t, l.task.GetWorkspacePath())})
	}
}

// rewind wants the worktree exactly as it was after an earlier turn, or if the command failed as it is now.
func (l *lander) rewind() {
	if len(l.kept) == 0 {
		return
	}
	target := l.kept[l.r.IntN(max(len(l.kept)-1, 1))]
	before := contents(l.t, l.task.GetWorkspacePath())
	p := l.try("task", "rewind", l.task.GetId(), target.checkpoint)
	l.rest()
	now := contents(l.t, l.task.GetWorkspacePath())
	switch {
	case now == target.contents:
		l.count("rewinds")
	case now != before || p.ProcessState.Success():
		l.t.Errorf("task %s holds\n%s\nwant\n%s\nafter:\n%s", l.task.GetId(), now, target.contents, &p.stderr)
	}
}

// sync wants the task's own work kept, and all that had landed added to it.
func (l *lander) sync() {
	own, landed := l.work(l.task.GetWorkspacePath()), l.landedWork()
	p := l.try("task", "sync", l.task.GetId(), "--yes", "--detach")
	l.rest()
	l.wantCompleted(l.task)
	l.wantWork(own...)
	if p.ProcessState.Success() {
		l.wantWork(landed...)
		l.count("syncs")
	}
}

func (l *lander) land() {
	own := l.work(l.task.GetWorkspacePath())
	p := l.try("task", "land", l.task.GetId(), "--yes", "--detach")
	l.rest()
	if !l.task.GetLanded() {
		if p.ProcessState.Success() {
			l.t.Errorf("this task was in line, and has not landed: %v", l.task)
		}
		return
	}
	l.count("landings")
	l.task, l.kept = nil, nil
	l.mu.Lock()
	defer l.mu.Unlock()
	l.landed = append(l.landed, own...)
}

func (s *soak) landedWork() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(s.landed)))
}

// judgeTrunk wants just the work that has landed, in a clean checkout whose branch has only moved forward.
func (s *soak) judgeTrunk() {
	if has, want := slices.Sorted(slices.Values(s.work(s.trunk))), s.landedWork(); !slices.Equal(has, want) {
		s.t.Errorf("main has %q, and what has landed is %q", has, want)
	}
	const faults = `git status --porcelain --ignored; find .git -name '*.lock' ! -name 'recoup*'
		later=main; for tip in $(git reflog --format=%H main); do git merge-base --is-ancestor $tip $later || echo dropped $tip; later=$tip; done`
	if found := testenv.Sh(s.t, s.trunk, faults); found != "" {
		s.t.Errorf("the checkout has\n%s", found)
	}
}
