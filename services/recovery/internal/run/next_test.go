package run

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/testenv/transcript"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// TestTranscripts takes these commands, besides those of simulation.request:
//
//	run [yes] [reviewer] [propose-only] [no-recheck] [secret] [keep-going]   begins anew
//	drive [until=STEP] [STEP=MISHAP]…   does steps until the run waits, or is about to do STEP
func TestTranscripts(t *testing.T) {
	transcript.Run(t, func(t *testing.T) transcript.Interpreter {
		var s *simulation
		return func(words []string) []string {
			switch words[0] {
			case "run":
				s = newSimulation(t, words[1:])
			case "drive":
				return s.drive(words[1:])
			default:
				if err := s.request(words); err != nil {
					return []string{"refused: " + err.Error()}
				}
			}
			return nil
		}
	})
}

// drive prints the steps that it has done, and then where the run stands.
func (s *simulation) drive(args []string) []string {
	settings := map[string]string{}
	for _, arg := range args {
		name, value, _ := strings.Cut(arg, "=")
		settings[name] = value
	}
	var done []string
	for s.isDue() && string(Next(s.run, s.now).Step) != settings["until"] {
		step := string(Next(s.run, s.now).Step)
		m := mishap(settings[step])
		delete(settings, step)
		if step == string(StepPropose) && s.run.GetPolicy().GetKeepGoing() != nil {
			step += " by " + title(Fixer(s.run))
		}
		if err := s.take(m); m != "" {
			step += "(" + string(m) + ")"
		} else if err != nil {
			step += "(away)"
		}
		done = append(done, step)
	}
	facts := []string{"= " + enum.Name(s.run.GetState())}
	for fact, holds := range map[string]bool{"frozen": s.isFrozen, "patched": len(s.inWorkspace) > 0} {
		if holds {
			facts = append(facts, fact)
		}
	}
	slices.Sort(facts)
	if s.run.GetPolicy().GetKeepGoing() != nil {
		facts = append(facts, fmt.Sprint("attempt ", len(s.run.GetAttempts())))
	}
	if reason := s.run.GetEnding().GetReason(); reason != "" {
		facts = append(facts, reason)
	}
	if HasWork(s.run) {
		facts = append(facts, "next: "+NextAction(s.run))
	}
	return slices.DeleteFunc([]string{strings.Join(done, " "), strings.Join(facts, "; ")}, func(line string) bool { return line == "" })
}

var (
	requests = []string{"confirm", "confirm", "confirm", "reject", "cancel", "supply", "supply", "host away", "host back", "host back", "sleep 13h"}
	mishaps  = []mishap{fails, crashes, crashes, unanswered, needsEnv, green, staysRed, staysRed, staysRed, flags, rejects, dies, limited}
)

// TestAnyLifeOfARun mixes requests, steps, failures and crashes at random.
func TestAnyLifeOfARun(t *testing.T) {
	seen := map[pb.Transition]bool{}
	for seed := range uint64(1000) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			options := slices.DeleteFunc([]string{"yes", "reviewer", "no-recheck", "keep-going"}, func(string) bool { return r.IntN(2) == 0 })
			s := newSimulation(t, options)
			for range 40 {
				s.moveAtRandom(r)
				s.checkAlways()
			}
			s.checkACancelNeedsNoHost()
			s.checkTheHostIsLeftClean()
			for _, entry := range s.ledger {
				seen[entry.GetTransition()] = true
			}
		})
	}
	for number := range pb.Transition_name {
		if transition := pb.Transition(number); number > 0 && transition != pb.Transition_TRANSITION_UNDONE && !seen[transition] {
			t.Errorf("no seed came to %v", transition)
		}
	}
}

func (s *simulation) moveAtRandom(r *rand.Rand) {
	// Ignore the errors: a step's is recorded on the run, and many requests are refused.
	switch {
	case !s.isDue() || r.IntN(12) == 0:
		_ = s.request(strings.Fields(requests[r.IntN(len(requests))]))
	case r.IntN(4) == 0:
		_ = s.take(mishaps[r.IntN(len(mishaps))])
	default:
		_ = s.take("")
	}
}

func (s *simulation) checkAlways() {
	r := s.run
	if len(s.inWorkspace) > 1 || len(s.inWorkspace) == 1 && !s.isFrozen && !Fixed(r) {
		s.t.Fatalf("the workspace has the patches %v: %v", s.inWorkspace, r)
	}
	if !IsOpen(r) && !Fixed(r) && len(s.inWorkspace) > 0 && !strings.Contains(r.GetEnding().GetReason(), "could not be taken back") {
		s.t.Fatalf("the run has ended, and does not say that its fix is still there: %v", r)
	}
	// Version 1 kept no progress on the run, and put nothing off. Its ledger must lead to the same step.
	if IsOpen(r) && r.GetEnding() == nil && !r.GetWaitingForEnvironment() && r.GetWait() == nil {
		upgraded := &Tx{Run: proto.CloneOf(r)}
		var ledger []pb.Transition
		for _, entry := range s.ledger {
			ledger = append(ledger, entry.GetTransition())
		}
		upgraded.Upgrade(ledger)
		if got, want := Next(upgraded.Run, s.now), Next(r, s.now); got != want {
			s.t.Fatalf("after an upgrade it calls for %v, and not %v: %v", got, want, r)
		}
	}
}

func (s *simulation) settle() {
	for steps := 0; s.isDue(); steps++ {
		if steps > 100 {
			s.t.Fatalf("the steps never end: %v", s.run)
		}
		_ = s.take("") // The error is recorded on the run.
		s.checkAlways()
	}
}

func (s *simulation) checkACancelNeedsNoHost() {
	s.hostIsAway = true
	_ = s.request([]string{"cancel"}) // It may have ended.
	s.settle()
	if IsOpen(s.run) {
		s.t.Fatalf("the run has not ended: %v", s.run)
	}
}

func (s *simulation) checkTheHostIsLeftClean() {
	_ = s.request([]string{"host", "back"})
	_ = s.request([]string{"sleep", "1m"})
	s.settle()
	if HasWork(s.run) || s.isFrozen || (len(s.inWorkspace) == 1) != Fixed(s.run) {
		s.t.Fatalf("with the host back, it ends frozen (%v), with the patches %v: %v", s.isFrozen, s.inWorkspace, s.run)
	}
}
