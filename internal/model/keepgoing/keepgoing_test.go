package keepgoing

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

var start = time.Date(2030, 1, 1, 1, 0, 0, 0, time.UTC)

func begin(t *testing.T, policy *commonv1.KeepGoing, fallbacks ...string) *Situation {
	for _, name := range fallbacks {
		policy.Fallbacks = append(policy.Fallbacks, &commonv1.Agent{Name: name})
	}
	return &Situation{Policy: testenv.Must(Complete(policy))(t), First: "Claude", Tries: new(commonv1.Tries), Now: start, Seed: "task"}
}

// meet decides on a fault, lets any wait pass, and says who goes on after how long.
func (s *Situation) meet(fault *commonv1.Fault) (who string, pause time.Duration, d Decision) {
	s.Fault = fault
	if d = Decide(*s); !d.GoesOn {
		return "nobody", 0, d
	}
	if d.Wait != nil {
		pause = d.Wait.GetWakeAt().AsTime().Sub(s.Now)
		s.Now = s.Now.Add(pause)
	}
	return s.name(s.Tries.GetAgent()), pause, d
}

func of(category commonv1.FailureCategory) *commonv1.Fault {
	return &commonv1.Fault{Category: category, Message: "it failed"}
}

func limitUntil(after time.Duration) *commonv1.Fault {
	return &commonv1.Fault{Category: apierr.AgentRateLimited, ResetsAt: timestamppb.New(start.Add(after))}
}

func TestWhoGoesOnAfterEachFailure(t *testing.T) {
	want := map[commonv1.FailureCategory]string{
		apierr.TurnFailed: "Claude", apierr.TurnInterrupted: "Claude", apierr.HostUnreachable: "Claude", apierr.AgentOverloaded: "Claude",
		apierr.ConnectionLost: "Claude", apierr.ReplyCutOff: "Claude", apierr.ContextFull: "Claude",
		apierr.AgentRateLimited: "Codex", apierr.AgentNoCredit: "Codex",
	}
	for number := range commonv1.FailureCategory_name {
		category := commonv1.FailureCategory(number)
		who, _, _ := begin(t, new(commonv1.KeepGoing), "codex").meet(of(category))
		if _, goesOn := want[category]; goesOn && who != want[category] || !goesOn && who != "nobody" {
			t.Errorf("after %s, %s goes on", enum.Name(category), who)
		}
		if d := Decide(Situation{Fault: of(category)}); d.GoesOn {
			t.Errorf("with no policy, work goes on after %s", enum.Name(category))
		}
	}
}

func TestPausesDoubleAndProgressBeginsThemAnew(t *testing.T) {
	s := begin(t, &commonv1.KeepGoing{Retries: new(int32(12))})
	for n := range 12 {
		want := min(firstPause<<n, longestPause)
		if _, pause, _ := s.meet(of(apierr.TurnFailed)); pause < want*8/10 || pause > min(want*12/10, longestPause) {
			t.Errorf("pause %d is %v, want about %v", n+1, pause, want)
		}
	}
	if _, pause, _ := s.meet(&commonv1.Fault{Category: apierr.TurnFailed, MadeProgress: true}); pause == 0 || pause > 3*time.Second {
		t.Errorf("after progress the pause is %v", pause)
	}
}

func TestEverySeriesOfFailuresEnds(t *testing.T) {
	for name, c := range map[string]struct {
		fault *commonv1.Fault
		tries int
		says  string
	}{
		"crashes":               {of(apierr.TurnFailed), 12, "try 12, with Codex"},
		"crashes with progress": {&commonv1.Fault{Category: apierr.TurnFailed, MadeProgress: true}, maxRetries + 2, "try 102"},
		"a lost host":           {of(apierr.HostUnreachable), 6, "try 6, with Claude"},
		"no credit":             {of(apierr.AgentNoCredit), 2, "try 2"},
		"limits with no reset":  {of(apierr.AgentRateLimited), 0, "would pass --max-wait, which is 12h"},
	} {
		s, news := begin(t, new(commonv1.KeepGoing), "codex"), 0
		_, _, d := s.meet(c.fault)
		for ; d.GoesOn && s.Tries.GetFailed() < 1000; _, _, d = s.meet(c.fault) {
			if d.Wait.GetIsNews() {
				news++
			}
		}
		if n := int(s.Tries.GetFailed()); c.tries > 0 && n != c.tries || !strings.Contains(d.Fault.GetMessage(), c.says) || news > 1 {
			t.Errorf("%s: it ends after %d tries and %d notices with %q", name, n, news, d.Fault.GetMessage())
		}
	}
}

func TestWithAllLimitedItWaitsForTheEarliest(t *testing.T) {
	s := begin(t, new(commonv1.KeepGoing), "codex", "gemini", "opencode")
	var story []string
	for _, fault := range []*commonv1.Fault{limitUntil(3 * time.Hour), limitUntil(time.Hour), of(apierr.AgentAuthRequired), limitUntil(2 * time.Hour)} {
		who, pause, _ := s.meet(fault)
		story = append(story, fmt.Sprint(who, " after ", pause.Truncate(time.Minute)))
	}
	if got := strings.Join(story, ", "); got != "Codex after 0s, Gemini after 0s, OpenCode after 0s, Codex after 1h0m0s" {
		t.Error(got)
	}
}

func TestAResetPastTheLongestWaitFailsAtOnce(t *testing.T) {
	for reset, want := range map[time.Duration]string{time.Hour: "Claude", time.Hour + time.Second: "nobody"} {
		if who, _, _ := begin(t, &commonv1.KeepGoing{MaxWait: durationpb.New(time.Hour)}).meet(limitUntil(reset)); who != want {
			t.Errorf("with a reset in %v, %s goes on", reset, who)
		}
	}
}

func TestTasksWakeAfterAResetAndNotTogether(t *testing.T) {
	seconds := map[time.Duration]bool{}
	for n := range 10 {
		s := begin(t, new(commonv1.KeepGoing))
		s.Seed = fmt.Sprint("task", n)
		_, pause, d := s.meet(limitUntil(time.Hour))
		if pause <= time.Hour || pause > time.Hour+10*time.Second || Describe(d.Wait, start) != "waits until 02:00 for Claude's limit" {
			t.Errorf("it %s, which is in %v", Describe(d.Wait, start), pause)
		}
		seconds[pause.Truncate(time.Second)] = true
	}
	if len(seconds) < 4 {
		t.Errorf("ten tasks wake in %d seconds", len(seconds))
	}
}
