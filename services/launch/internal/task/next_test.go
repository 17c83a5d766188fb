package task

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	"github.com/recoup/recoup/internal/testenv/transcript"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
)

// TestTranscripts takes these commands, besides those of simulation.request:
//
//	task [gate] [publish] [until-merged] [keep-going] [fallback] [land] [after] [accept-red|stop-red] [launched]   begins anew, with a launched task or one that has no prompt yet
//	notices                            prints what the user has been told since the last time
//	drive [until=STEP] [STEP=MISHAP]…  does steps until all jobs wait, or one is about to do STEP
//	poll …                             is drive, once the next poll is due
//	sleep DURATION
func TestTranscripts(t *testing.T) {
	transcript.Run(t, func(t *testing.T) transcript.Interpreter {
		var s *simulation
		return func(words []string) []string {
			switch words[0] {
			case "task":
				s = newSimulation(t, specOf(words))
				if slices.Contains(words, "launched") {
					testenv.Must(0, s.request([]string{"prompt", "launch"}))(t)
					s.drive(nil)
				}
			case "drive":
				return s.drive(words[1:])
			case "poll":
				return s.poll(words[1:])
			case "notices":
				return s.takeNotices()
			case "sleep":
				s.now = s.now.Add(testenv.Must(time.ParseDuration(words[1]))(t))
			default:
				if err := s.request(words); err != nil {
					return []string{"refused: " + err.Error()}
				}
			}
			return nil
		}
	})
}

func specOf(words []string) *pb.TaskSpec {
	spec := &pb.TaskSpec{Publish: slices.Contains(words, "publish"), Deadline: timestamppb.New(time.Unix(1e9, 0))}
	spec.Land = slices.Contains(words, "land")
	if slices.Contains(words, "until-merged") {
		spec.Publish, spec.UntilMerged = true, new(pb.UntilMerged)
	}
	if slices.Contains(words, "after") {
		spec.After = []string{"other"}
	}
	for word, choice := range map[string]pb.RedBase{"accept-red": pb.RedBase_RED_BASE_ACCEPT, "stop-red": pb.RedBase_RED_BASE_STOP} {
		if slices.Contains(words, word) {
			spec.RedBase = choice
		}
	}
	if slices.Contains(words, "gate") {
		spec.Gate = &commonv1.Command{Line: "true"}
	}
	if slices.Contains(words, "keep-going") || slices.Contains(words, "fallback") {
		spec.Agent = &commonv1.Agent{Name: "claude"}
		spec.KeepGoing = &commonv1.KeepGoing{Retries: new(int32(2)), MaxWait: durationpb.New(12 * time.Hour)}
	}
	if slices.Contains(words, "fallback") {
		spec.KeepGoing.Fallbacks = []*commonv1.Agent{{Name: "codex"}}
	}
	return spec
}

func (s *simulation) takeNotices() (lines []string) {
	for _, n := range s.notices {
		lines = append(lines, fmt.Sprintf("%s: %s (%s)", enum.Name(n.GetEvent()), n.GetMessage(), n.GetCommand()))
	}
	s.notices = nil
	return lines
}

func (s *simulation) poll(args []string) []string {
	s.now = s.now.Add(longestPause)
	return s.drive(args)
}

// drive prints a line for each stretch of one job's steps, and then where the task stands.
func (s *simulation) drive(args []string) (lines []string) {
	settings := map[string]string{}
	for _, arg := range args {
		name, value, _ := strings.Cut(arg, "=")
		settings[name] = value
	}
	var latest int64
	for due := s.due(); len(due) > 0; due = s.due() {
		// The last in the queue goes first, so that one which runs beside another is seen to.
		job := due[len(due)-1]
		step := enum.Name(Next(s.task, job.GetId(), s.now).Step)
		if step == settings["until"] {
			break
		}
		if job.GetId() != latest {
			lines, latest = append(lines, fmt.Sprintf("%s %d:", KindName(job), job.GetId())), job.GetId()
		}
		m, seen := mishap(settings[step]), len(s.events)
		delete(settings, step)
		err := s.take(job, m)
		lines[len(lines)-1] += " " + step + s.remark(job, step, m, err, s.events[seen:])
	}
	return append(lines, s.summary())
}

func (s *simulation) remark(job *pb.Job, step string, m mishap, err error, events []*pb.TaskEvent) string {
	for _, e := range events {
		if ended := e.GetJob().GetEnded(); ended != nil && e.GetJob().GetJobId() == job.GetId() {
			return strings.TrimSuffix(fmt.Sprintf(" → %s: %s", enum.Name(ended.GetOutcome()), ended.GetMessage()), ": ")
		}
	}
	switch {
	case m != "":
		return "(" + string(m) + ")"
	case apierr.Is(err, apierr.Stale):
		return "(moved)"
	case err != nil:
		return "(away)"
	case step == "turn" && job.GetOrigin() == byReview:
		return fmt.Sprintf("(%s)", strings.Join(regexp.MustCompile(`<.*>`).FindAllString(s.sent[s.lastOwner], -1), " "))
	case step == "turn":
		return fmt.Sprintf("(%q)", s.sent[s.lastOwner])
	}
	return ""
}

func (s *simulation) summary() string {
	t := s.task
	facts := []string{"= " + enum.Name(t.GetState())}
	add := func(holds bool, format string, args ...any) {
		if holds {
			facts = append(facts, fmt.Sprintf(format, args...))
		}
	}
	var queue, owed []string
	for _, job := range t.GetJobs() {
		queue = append(queue, fmt.Sprint(KindName(job), " ", job.GetId()))
	}
	for _, hold := range t.GetOwed() {
		owed = append(owed, hold.GetName())
	}
	failure := t.GetActiveError()
	add(failure != nil && AtRest(t), "%s at the stage %s", enum.Name(failure.GetCategory()), enum.Name(failure.GetStage()))
	add(t.GetLanded(), "landed")
	add(t.GetFollow().GetMessage() != "", "%s: %s", enum.Name(t.GetFollow().GetState()), t.GetFollow().GetMessage())
	add(t.GetRedBaseAccepted(), "a red base is accepted")
	add(t.GetRemoved(), "removed")
	add(t.GetRemoved() && s.hasRoot, "its root is still on the host")
	add(t.GetRemoved() && IsRestorable(t, s.now), "can be restored")
	add(t.GetRemoved() && s.hasCheckpoints, "has checkpoints")
	add(t.GetWait() != nil, "for %s", t.GetWait().GetReason())
	add(t.GetTries().GetAgent() > 0, "with %s", Agent(t).GetName())
	add(t.GetDiscard() != nil, "work was thrown away")
	add(t.GetWaitingForEnvironment(), "waits for its environment")
	add(len(t.GetSources()) > 1, "%d sources", len(t.GetSources()))
	add(len(queue) > 0, "queue: %s", strings.Join(queue, ", "))
	add(len(t.GetHeldTurns()) > 0, "held: %v", t.GetHeldTurns())
	add(len(owed) > 0, "owes: %s", strings.Join(owed, ", "))
	add(len(s.leases) > 0, "leases: %s", strings.Join(slices.Sorted(maps.Keys(s.leases)), ", "))
	return strings.Join(facts, "; ")
}
