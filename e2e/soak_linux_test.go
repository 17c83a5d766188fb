package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

var soakMoves = flag.Int("soak", 8, "each of the soak's users makes `N` moves")

// soak is several users at one site, while its servers are killed. The seed fixes
// each one's choices; how they interleave is up to the machine.
type soak struct {
	*site
	library string
	// trunk is the repository that tasks land on.
	trunk  string
	serial atomic.Int64
	// killNow takes the killer's next victim and delay.
	killNow chan [2]int

	mu sync.Mutex
	// typed holds the lines that an editor has saved, by file.
	typed map[string][]string
	// accepted are the tasks whose start was acknowledged.
	accepted []string
	// landed is the work of the tasks that have landed.
	landed []string
	// made counts the moves that have taken effect, by kind.
	made map[string]int
}

func TestSoak(t *testing.T) {
	t.Parallel()
	if raceEnabled() {
		t.Skip("its servers are built without the race detector")
	}
	s := &soak{
		site:    newSite(newUser(t, project), fourProcesses),
		library: testenv.Repo(t, "echo 1 >library"),
		trunk:   testenv.Repo(t, "echo first >list"),
		killNow: make(chan [2]int),
		typed:   map[string][]string{},
		made:    map[string]int{},
	}
	s.guard(s.library)
	ctx, stop := context.WithCancel(t.Context())
	var users, killer sync.WaitGroup
	kills := 0
	killer.Go(func() { kills = s.kill(ctx) })
	for n := range uint64(3) {
		users.Go(func() { s.act(rand.New(rand.NewPCG(*seed, n)), 2*int(n)) })
	}
	users.Wait()
	stop()
	killer.Wait()

	s.settle()
	s.judgeTrunk()
	s.guard(s.trunk)
	tasks, runs := s.check()
	t.Logf("seed %d: %d tasks, %d runs, %d kills, %v", *seed, len(tasks), len(runs), kills, s.made)
	// In a short soak, a kill may cut off the only move of a kind.
	if len(runs) == 0 || kills == 0 || len(s.made) == 0 || *soakMoves >= 100 && len(s.made) < 4 {
		t.Error("too little happened")
	}
	for _, id := range s.accepted {
		if !slices.ContainsFunc(tasks, func(t *launchv1.Task) bool { return t.GetId() == id }) {
			t.Errorf("task %s is lost", id)
		}
	}
	for file, lines := range s.typed {
		text, _ := os.ReadFile(file)
		if lost := slices.DeleteFunc(lines, func(line string) bool { return strings.Count(string(text), line) == 1 }); len(lost) > 0 {
			t.Errorf("%s has lost %q:\n%s", file, lost, text)
		}
	}
	for _, task := range tasks {
		if task.GetSources()[0].GetRepository() == s.trunk {
			s.wantCompleted(task)
		} else {
			s.judge(task, runs)
		}
	}
}

func (s *soak) count(kind string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.made[kind]++
}

// judge wants each of a task's fixes there once if its run recovered, and else not at all.
func (s *soak) judge(task *launchv1.Task, runs []*recoveryv1.RunSummary) {
	if category := task.GetActiveError().GetCategory(); !slices.Contains([]commonv1.FailureCategory{0, apierr.TurnInterrupted, apierr.GateFailed}, category) {
		s.t.Errorf("task %s failed: %v", task.GetId(), task.GetActiveError())
	}
	fixed := 0
	for _, r := range runs {
		if r.GetTaskId() == task.GetId() && r.GetOutcome() == recoveryv1.Outcome_OUTCOME_FIXED {
			fixed++
		}
	}
	if fixes, _ := os.ReadFile(filepath.Join(task.GetGatePath(), "fixes")); task.GetGatePath() != "" && strings.Count(string(fixes), "\n") != fixed {
		s.t.Errorf("task %s had %d runs that fixed it, and has the fixes %q", task.GetId(), fixed, fixes)
	}
}

func (s *soak) kill(ctx context.Context) (kills int) {
	for ; ; kills++ {
		select {
		case order := <-s.killNow:
			time.Sleep(time.Duration(order[1]) * time.Millisecond) // The point is to land anywhere.
			s.site.mu.Lock()
			_ = s.servers[order[0]].Kill() // It may be dead already.
			s.site.mu.Unlock()
		case <-ctx.Done():
			return kills
		}
	}
}

// act makes one user's moves. Every fourth is a lander's, from its step firstStep on.
func (s *soak) act(r *rand.Rand, firstStep int) {
	var mine []string
	lander := &lander{soak: s, r: r}
	// An attach moves the agent up to the task's root.
	prompt := func() string {
		return fmt.Sprintf("once-%d.\nsh %stest -e log || cd project; touch broken", s.serial.Add(1), stray)
	}
	for n := range *soakMoves {
		if order := [2]int{r.IntN(len(s.servers)), r.IntN(600)}; r.IntN(3) == 0 {
			s.killNow <- order
		}
		if n%4 == 1 {
			lander.move(firstStep + n/4)
			continue
		}
		move, pick := r.IntN(8), r.Int()
		if move == 0 || len(mine) == 0 {
			p := s.try("run", prompt(), "--gate", "test ! -e broken", "--with", "rm broken; echo fix >>fixes", "--yes", "--detach", "--json")
			if p.ProcessState.Success() {
				mine = append(mine, p.task().GetId())
			}
			continue
		}
		switch id := mine[pick%len(mine)]; move {
		case 1, 2:
			s.try("task", "prompt", id, prompt())
		case 3:
			s.try("task", "prompt", id, prompt(), "--detach")
		case 4:
			s.try("task", "stop", id)
		case 5:
			s.try("task", "attach", id, "--repo", s.library)
		case 6:
			s.try("task", "watch", id)
		default:
			s.edit(s.repo)
			if p := s.try("task", "show", id, "--json"); p.ProcessState.Success() && p.task().GetGatePath() != "" {
				s.edit(p.task().GetGatePath())
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.accepted = append(s.accepted, mine...)
}

// edit saves a line, as an editor does that knows of no freeze.
func (s *soak) edit(dir string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	file, line := filepath.Join(dir, "log"), fmt.Sprintf("typed-%d\n", s.serial.Add(1))
	text, err := os.ReadFile(file)
	if err = errors.Join(err, os.WriteFile(file, append(text, line...), 0o644)); err != nil {
		s.t.Error(err)
	}
	s.typed[file] = append(s.typed[file], line)
}
