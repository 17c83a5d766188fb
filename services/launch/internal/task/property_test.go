package task

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recoup/recoup/internal/model/agents"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
)

var (
	requests = []string{
		"prompt", "prompt", "prompt", "retry", "retry", "attach", "attach wait", "attach live", "attach live wait", "detach", "commit", "rewind",
		"stop", "deadline", "supply", "host away", "host back", "host back", "sync", "land", "land", "base", "base", "follow",
	}
	forgeNews = []string{"red", "red", "flaky", "flaky", "green", "pending", "red-on-base", "comment", "comment", "stranger", "pushed", "conflicts", "down", "up", "up", "up"}
	mishaps   = []mishap{fails, crashes, crashes, unanswered, needsEnv, busy, full, asks, unfixed, lost, nothingNew, leavesStage, remakes, discards, dies, limited}
)

// TestAnyLifeOfATask mixes requests, steps, failures and crashes at random.
func TestAnyLifeOfATask(t *testing.T) {
	taken := map[pb.JobStep]bool{}
	for seed := range uint64(300) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			s := newSimulation(t, specOf([]string{
				pick(r, []string{"gate", "gate", ""}), pick(r, []string{"publish", ""}), pick(r, []string{"keep-going", "fallback", ""}),
				pick(r, []string{"land", "after", "accept-red", "stop-red", "until-merged", "until-merged", "", ""}),
			}))
			for move := range 150 {
				if due := s.due(); len(due) > 0 && r.IntN(6) > 0 {
					job := pick(r, due)
					step := Next(s.task, job.GetId(), s.now).Step
					taken[step] = true
					s.take(job, pickMishap(r, step)) //nolint:errcheck // It is recorded on the task.
				} else if IsFollowed(s.task) && r.IntN(3) > 0 {
					s.forge.tell(pick(r, forgeNews))
					s.now = s.now.Add(longestPause)
				} else {
					s.requestAtRandom(r, move)
				}
				s.now = s.now.Add(time.Second)
				s.checkAlways()
			}
			if r.IntN(2) == 0 {
				s.checkAStopNeedsNoHost()
			}
			s.checkAllComesToRest()
		})
	}
	for number := range pb.JobStep_name {
		if step := pb.JobStep(number); step != noStep && !taken[step] {
			t.Errorf("no seed came to the step %v", step)
		}
	}
}

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

func pickMishap(r *rand.Rand, step pb.JobStep) mishap {
	switch {
	case (step == StepGate || step == StepBaseGate) && r.IntN(2) == 0:
		return red
	case step == StepPlanSync && r.IntN(3) == 0:
		return conflicts
	case step == StepTurn && r.IntN(3) == 0:
		return pick(r, []mishap{dies, limited})
	case r.IntN(3) == 0:
		return pick(r, mishaps)
	}
	return ""
}

func (s *simulation) requestAtRandom(r *rand.Rand, move int) {
	request := pick(r, requests)
	if move > 100 && r.IntN(4) == 0 {
		request = pick(r, []string{"rm", "rm force", "rm purge", "rm force purge", "land rm"})
	}
	// Ignore the error: many requests are refused, and must then change nothing.
	_ = s.request(append(strings.Fields(request), fmt.Sprintf("<%d>", move)))
}

func (s *simulation) checkAlways() {
	t := s.task
	owned, working := map[string]bool{}, 0
	for _, hold := range t.GetOwed() {
		owned[hold.GetName()] = true
	}
	for _, job := range t.GetJobs() {
		owned[job.GetHold().GetName()] = true
		if job.GetHold().GetLease() == pb.LeaseState_LEASE_STATE_HELD && !job.GetAttach().GetLive() {
			working++
		}
	}
	for lease := range s.leases {
		if !owned[lease] {
			s.t.Fatalf("nothing owns the lease %s: %v", lease, t)
		}
	}
	if working > 1 {
		s.t.Fatalf("%d jobs have the workspace: %v", working, t)
	}
	if isIdle := slices.Contains([]pb.TaskState{0, Completed, Failed, Cancelled}, t.GetState()); isIdle != AtRest(t) {
		s.t.Fatalf("the state and the queue disagree: %v", t)
	}
	if current := FindJob(t, t.GetCurrentTurn()); (IsWaiting(t) && !awaitsTasks(t)) != (t.GetWakeAt() != nil && !awaitsTasks(t)) || IsWaiting(t) && s.leases[current.GetHold().GetName()] {
		s.t.Fatalf("its wait has no end, or holds a lease: %v", t)
	}
	if t.GetState() == Completed && s.edits == 0 {
		s.t.Fatalf("it is completed, and its agent has had no turn: %v", t)
	}
	if s.runIsOpen && AtRest(t) {
		s.t.Fatalf("the task is at rest, and its run is open: %v", t)
	}
	if IsFollowed(t) && len(t.GetJobs()) == 0 {
		s.t.Fatalf("it is followed, and has no job: %v", t)
	}
	s.checkPrompts()
	s.checkComments()
}

// checkPrompts wants no prompt sent twice, and none that is empty.
func (s *simulation) checkPrompts() {
	seen := map[string]bool{}
	for _, text := range s.sent {
		text, _, _ = strings.Cut(text, "Address the review") // That is for checkComments.
		if text = strings.TrimSpace(text); text == "" && len(s.forge.comments) > 0 {
			continue
		}
		for prompt := range strings.SplitSeq(text, "\n\n") {
			if isUsers := prompt != agents.GoOn && !strings.HasPrefix(prompt, "Note from Recoup"); isUsers && seen[prompt] || prompt == "" {
				s.t.Fatalf("the agent was sent %q", s.sent)
			}
			seen[prompt] = true
		}
	}
}

func (s *simulation) settle() {
	for steps := 0; len(s.due()) > 0; steps++ {
		if steps > 5000 {
			s.t.Fatalf("the steps never end: %v", s.task)
		}
		s.take(s.due()[0], "") //nolint:errcheck // It is recorded on the task.
		s.checkAlways()
	}
}

func (s *simulation) checkAStopNeedsNoHost() {
	s.hostIsAway = true
	for range 2 { // The first stop is for the turns, and the second for the other jobs.
		s.must(Tx.Stop)
		s.settle()
	}
	if IsBusy(s.task) {
		s.t.Fatalf("after a stop the task still has work: %v", s.task)
	}
}

func (s *simulation) checkAllComesToRest() {
	s.forge.tell("up")
	s.forge.tell("closed")
	s.hostIsAway = false
	s.must(func(tx Tx) { tx.Task.WaitingForEnvironment = false })
	for range 2 { // A turn that has failed already may only now begin to wait.
		s.now = s.now.Add(2 * time.Hour)
		s.settle()
	}
	t := s.task
	if len(t.GetJobs()) > 0 || len(t.GetOwed()) > 0 || len(s.leases) > 0 || t.GetRemoved() && s.hasRoot {
		s.t.Fatalf("with the host back, it ends with the leases %v, a root (%v) and %v", s.leases, s.hasRoot, t)
	}
	if t.GetRestorableUntil() != nil && !s.hasCheckpoints {
		s.t.Fatalf("it promises a restore, and has no checkpoints: %v", t)
	}
	open := map[int64]bool{}
	for i, e := range s.events {
		if e.GetJob().GetQueued() != nil {
			open[int64(i+1)] = true
		} else if e.GetJob().GetEnded() != nil {
			delete(open, e.GetJob().GetJobId())
		}
	}
	if len(open) > 0 {
		s.t.Fatalf("the callers of the jobs %v were never told how they ended", open)
	}
}
