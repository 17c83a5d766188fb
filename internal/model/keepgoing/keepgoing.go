// Package keepgoing decides what follows an agent's failed try: another, a wait, another
// agent, or nothing. A task's turns and a run's fixer go by the same rules. It does no I/O.
package keepgoing

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/model/agents"
	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

const (
	firstPause   = 2 * time.Second
	longestPause = 5 * time.Minute
	// A provider's clock is not ours, and the tasks that wait for one limit must not all wake at once.
	afterReset, resetSpread = 2 * time.Second, 8 * time.Second
	longWait                = time.Minute
)

// passing are the failures that another try may get past, each with words that follow the agent's name.
var passing = map[commonv1.FailureCategory]string{
	apierr.TurnFailed:      "broke off",
	apierr.TurnInterrupted: "was cut off by a restart",
	apierr.HostUnreachable: "lost its host",
	apierr.AgentOverloaded: "found its provider overloaded",
	apierr.ConnectionLost:  "lost its provider",
	apierr.ReplyCutOff:     "had its reply cut off",
	apierr.ContextFull:     "filled its context",
}

// unusable are the failures of an agent that cannot work at all until a person acts.
var unusable = []commonv1.FailureCategory{
	apierr.AgentAuthRequired, apierr.ModelUnavailable, apierr.RuntimeStartup, apierr.RuntimePolicy, apierr.NPMResolution,
}

// What says in a few words what an agent met, to follow its name.
func What(category commonv1.FailureCategory) string {
	switch {
	case category == apierr.AgentRateLimited:
		return "reached its usage limit"
	case category == apierr.AgentNoCredit:
		return "had no credit"
	case passing[category] != "":
		return passing[category]
	}
	return "could not work"
}

// Situation is a try that has failed.
type Situation struct {
	Policy *commonv1.KeepGoing
	// First names whoever the fallbacks stand in for.
	First string
	// Tries is brought up to date.
	Tries *commonv1.Tries
	Fault *commonv1.Fault
	Now   time.Time
	// Seed is the id of the work. It gives each its own jitter.
	Seed string
}

// Decision is what follows.
type Decision struct {
	// GoesOn is false if the work fails. Fault then says why, and also why nothing more was tried.
	GoesOn bool
	Fault  *commonv1.Fault
	// Wait is nil for a try that begins at once.
	Wait *commonv1.Wait
	// Note tells what has happened, and Heal is for when the next try succeeds.
	Note string
	Heal *commonv1.Heal
}

// Decide settles what follows a failed try.
func Decide(s Situation) Decision {
	category := s.Fault.GetCategory()
	if s.Policy == nil {
		return Decision{Fault: s.Fault}
	}
	s.count()
	standing := s.Tries.GetAgents()[s.Tries.GetAgent()]
	standing.LastFailure = category
	switch {
	case category == apierr.AgentRateLimited:
		standing.LimitedUntil = timestamppb.New(s.limitEnds())
	case passing[category] != "" && s.mayRetry():
		return s.retry()
	case category == apierr.HostUnreachable: // No other agent could reach it either.
		return s.giveUp(s.triedOften())
	case passing[category] != "", category == apierr.AgentNoCredit:
		standing.GivenUp = true
	case slices.Contains(unusable, category) && s.Tries.GetAgent() > 0:
		// A fallback that is not set up must not fail work that could wait for another agent.
		standing.GivenUp = true
	default:
		return Decision{Fault: s.Fault}
	}
	return s.chooseAgent()
}

func (s Situation) count() {
	t := s.Tries
	t.Failed++
	for len(t.GetAgents()) <= len(s.Policy.GetFallbacks()) {
		t.Agents = append(t.Agents, new(commonv1.AgentStanding))
	}
	if s.Fault.GetMadeProgress() {
		t.RetriesInARow, t.LimitsWithoutReset, t.LimitedSince, t.WaitedLong = 0, 0, nil, false
	}
}

func (s Situation) name(agent int32) string {
	if agent == 0 {
		return s.First
	}
	return agents.Title(s.Policy.GetFallbacks()[agent-1])
}

// happened is a sentence without its full stop.
func (s Situation) happened() string {
	return s.name(s.Tries.GetAgent()) + " " + What(s.Fault.GetCategory())
}

// jitter is from 0 up to 1, and the same whenever this try is decided.
func (s Situation) jitter() float64 {
	hash := fnv.New32a()
	fmt.Fprint(hash, s.Tries.GetFailed(), s.Seed)
	return float64(hash.Sum32()%1000) / 1000
}

// pause returns the nth, which is within a fifth of its doubling.
func (s Situation) pause(n int32) time.Duration {
	doubled := firstPause << min(n-1, 10)
	jittered := time.Duration(float64(min(doubled, longestPause)) * (0.8 + 0.4*s.jitter()))
	return min(jittered, longestPause)
}

func (s Situation) mayRetry() bool {
	return s.Tries.GetRetriesInARow() < s.Policy.GetRetries() && s.Tries.GetRetries() < maxRetries
}

func (s Situation) retry() Decision {
	t := s.Tries
	t.Retries++
	t.RetriesInARow++
	d := Decision{GoesOn: true, Note: s.happened() + "."}
	if s.Fault.GetCategory() == apierr.ContextFull {
		d.Note += " It goes on in a new session."
		d.Heal = &commonv1.Heal{Kind: commonv1.HealKind_HEAL_KIND_NEW_SESSION, Message: s.happened() + ", and finished in a new session."}
		return d
	}
	pause := s.pause(t.GetRetriesInARow())
	d.Heal = &commonv1.Heal{Kind: commonv1.HealKind_HEAL_KIND_RETRIED, Message: s.happened() + ", and finished on another try."}
	d.Wait = &commonv1.Wait{
		WakeAt:   timestamppb.New(s.Now.Add(pause)),
		Category: s.Fault.GetCategory(),
		Reason:   fmt.Sprintf("retry %d of %d", t.GetRetriesInARow(), s.Policy.GetRetries()),
		IsNews:   pause > longWait,
	}
	return d
}

// hasReset is false for a reset time that has passed, which says nothing about the next.
func (s Situation) hasReset() bool {
	return s.Fault.GetResetsAt() != nil && s.Fault.GetResetsAt().AsTime().After(s.Now)
}

func (s Situation) limitEnds() time.Time {
	if s.Tries.GetLimitedSince() == nil {
		s.Tries.LimitedSince = timestamppb.New(s.Now)
	}
	if s.hasReset() {
		return s.Fault.GetResetsAt().AsTime().Add(afterReset + time.Duration(s.jitter()*float64(resetSpread)))
	}
	s.Tries.LimitsWithoutReset++
	return s.Now.Add(s.pause(s.Tries.GetLimitsWithoutReset()))
}

// earliest returns the first agent that can be tried now, or else the one whose limit ends first.
func (s Situation) earliest() (agent int32, from time.Time, found bool) {
	for i, standing := range s.Tries.GetAgents() {
		at := standing.GetLimitedUntil().AsTime()
		switch {
		case standing.GetGivenUp():
		case !at.After(s.Now):
			return int32(i), s.Now, true
		case !found || at.Before(from):
			agent, from, found = int32(i), at, true
		}
	}
	return agent, from, found
}

func (s Situation) chooseAgent() Decision {
	t := s.Tries
	next, from, found := s.earliest()
	if !found {
		return s.giveUp(s.triedOften())
	}
	name, maxWait := s.name(next), s.Policy.GetMaxWait().AsDuration()
	// The few seconds after a reset are Recoup's own, and do not count against the user's bound.
	isLimited := t.GetLimitedSince() != nil && (from.After(s.Now) || s.Fault.GetCategory() == apierr.AgentRateLimited && !s.hasReset())
	if isLimited && from.Sub(t.GetLimitedSince().AsTime()) > maxWait+s.allowance(next) {
		return s.giveUp(fmt.Sprintf("waiting for %s until %s would pass --max-wait, which is %s", name, from.Local().Format("15:04 MST on Mon 2 Jan"), short(maxWait)))
	}

	d := Decision{GoesOn: true, Note: s.happened() + "."}
	d.Heal = &commonv1.Heal{Kind: commonv1.HealKind_HEAL_KIND_LIMIT_WAITED, Message: s.happened() + ", and finished after a wait."}
	if next != t.GetAgent() {
		d.Note += " " + name + " takes over."
		d.Heal = &commonv1.Heal{Kind: commonv1.HealKind_HEAL_KIND_FAILED_OVER, Message: s.happened() + ", and " + name + " finished in its place."}
		t.Agent, t.RetriesInARow = next, 0
	}
	if from.After(s.Now) {
		isLong := from.Sub(s.Now) > longWait
		d.Wait = &commonv1.Wait{
			WakeAt:   timestamppb.New(from),
			Category: apierr.AgentRateLimited,
			Reason:   name + "'s limit",
			IsNews:   isLong && (s.hasReset() || !t.GetWaitedLong()),
		}
		t.WaitedLong = t.GetWaitedLong() || isLong
	}
	return d
}

// allowance is what has been added to the reset time of the agent that has just failed.
func (s Situation) allowance(agent int32) time.Duration {
	if agent != s.Tries.GetAgent() || !s.hasReset() {
		return 0
	}
	return s.Tries.GetAgents()[agent].GetLimitedUntil().AsTime().Sub(s.Fault.GetResetsAt().AsTime())
}

func (s Situation) triedOften() string {
	if s.Tries.GetFailed() == 1 {
		return ""
	}
	tried := fmt.Sprintf("that was try %d, with %s", s.Tries.GetFailed(), s.name(s.Tries.GetAgent()))
	if s.Tries.GetAgent() > 0 {
		// A fallback's own trouble must not hide why it was needed.
		tried += fmt.Sprintf(", after %s %s", s.First, What(s.Tries.GetAgents()[0].GetLastFailure()))
	}
	return tried
}

func (s Situation) giveUp(why string) Decision {
	if why == "" {
		return Decision{Fault: s.Fault}
	}
	// The reason must survive the bound on a fault's message.
	const room = 340
	return Decision{Fault: apierr.FaultOf(apierr.Amend(apierr.FromFault(s.Fault), func(f *commonv1.Fault) {
		f.Message = clip.Head(strings.TrimSuffix(f.GetMessage(), "."), room) + " (" + why + ")"
	}))}
}

// short returns "12h" for 12h0m0s.
func short(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// Describe returns "waits until 18:22 for Claude's limit", in the time zone of now.
func Describe(w *commonv1.Wait, now time.Time) string {
	at := w.GetWakeAt().AsTime().In(now.Location())
	layout := "15:04"
	switch {
	case at.Sub(now).Abs() < 10*time.Minute:
		layout = "15:04:05"
	case at.Format(time.DateOnly) != now.Format(time.DateOnly):
		layout = "Mon 15:04"
	}
	return "waits until " + at.Format(layout) + " for " + w.GetReason()
}
