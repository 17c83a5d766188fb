package monitor

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/model/attention"
	"github.com/recoup/recoup/internal/model/sources"
	"github.com/recoup/recoup/internal/model/usage"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// row is a task or a run in the list.
type row struct {
	ID, Link, Title, Place, Detail string
	Status                         badge
	// Checks count a pull request's, by their state.
	Checks []badge
	// At is when it finished, or else when it began.
	At *timestamppb.Timestamp
	// Turn is a task's latest.
	Turn int64

	repositories []string
	// searched is all that a search looks at, in lower case.
	searched string
}

// rank puts what holds an agent or a lock before what has failed.
func (r row) rank() int {
	if r.Status.Tone == waiting {
		return 0
	}
	return 1
}

func taskRow(t *launchv1.Task) row {
	r := row{
		ID:     t.GetId(),
		Link:   "/tasks/" + t.GetId(),
		Title:  t.GetTitle(),
		Status: taskBadge(t),
		Detail: detailOf(t),
		Checks: checksOf(t),
		Turn:   t.GetCurrentTurn(),
		At:     cmp.Or(t.GetFinishedAt(), t.GetCreatedAt()),
	}
	var names, branches []string
	for _, s := range t.GetSources() {
		r.repositories = append(r.repositories, withoutLinks(sources.Place(s)))
		names, branches = append(names, lastName(sources.Place(s))), append(branches, s.GetCheckout().GetBranch())
	}
	facts := []string{strings.Join(names, ", "), agentName(t), view.LinesChanged(t)}
	// The badge tells of a landing.
	if !attention.IsAllLanded(t) {
		facts = append(facts, view.BaseInBrief(t))
	}
	if usage.HasCost(t.GetUsage()) {
		facts = append(facts, usage.Brief(t.GetUsage()))
	}
	noNews := []string{"", "?", "-", "+0 -0"}
	isNews := func(fact string) bool { return !slices.Contains(noNews, fact) }
	r.Place = strings.Join(slices.DeleteFunc(facts, func(fact string) bool { return !isNews(fact) }), " · ")
	if attention.Offers(t, attention.Confirm) && t.GetAttention().GetReason() != attention.Environment {
		r.Link = "/runs/" + t.GetRunId()
	}
	r.searched = strings.ToLower(strings.Join(append(branches, r.ID, r.Title, r.Place, r.Status.Label), " "))
	return r
}

// withoutLinks gives a repository one name, whichever way a task was pointed at it.
func withoutLinks(place string) string {
	resolved, _ := filepath.EvalSymlinks(place) // A URL has none, and nor has a path of another machine.
	return cmp.Or(resolved, place)
}

func detailOf(t *launchv1.Task) string {
	why := view.Why(t)
	switch {
	case view.OpenFailure(t) != nil:
		return headline(view.OpenFailure(t).GetCategory()) + "."
	case t.GetAttention().GetReason() == attention.Environment:
		return fmt.Sprintf("A restart lost its variables. At your terminal, run: recoup task watch %.8s", t.GetId())
	case t.GetAttention().GetReason() == attention.Question, view.AwaitsReply(t):
		return "The agent " + why
	case t.GetAttention().GetNeedsPerson():
		return t.GetAttention().GetMessage()
	case t.GetFailedJob() != nil, why == "":
		return sentence(why)
	case attention.Offers(t, attention.WatchPullRequests):
		return "Its pull request " + why + "."
	}
	return "It " + why + "."
}

var checkTones = []struct {
	state materializerv1.CheckState
	tone  tone
}{
	{materializerv1.CheckState_CHECK_STATE_RED, failing},
	{materializerv1.CheckState_CHECK_STATE_PENDING, working},
	{materializerv1.CheckState_CHECK_STATE_CANCELLED, quiet},
	{materializerv1.CheckState_CHECK_STATE_GREEN, good},
}

func checksOf(t *launchv1.Task) (badges []badge) {
	counts := map[materializerv1.CheckState]int{}
	for _, pr := range t.GetFollow().GetPullRequests() {
		for _, check := range pr.GetChecks() {
			counts[check.GetState()]++
		}
	}
	for _, kind := range checkTones {
		if n := counts[kind.state]; n > 0 && t.GetFollow().GetState() == launchv1.FollowState_FOLLOW_STATE_FOLLOWING {
			badges = append(badges, badge{fmt.Sprint(n, " ", enum.Name(kind.state)), kind.tone})
		}
	}
	return badges
}

func runRow(summary *recoveryv1.RunSummary) row {
	r := row{
		ID:     summary.GetAttemptId(),
		Link:   "/runs/" + summary.GetAttemptId(),
		Title:  "Recovery in " + cmp.Or(lastName(summary.GetDirectory()), "no directory"),
		Place:  summary.GetDirectory(),
		Status: runBadge(summary),
		At:     summary.GetCreatedAt(),
	}
	if summary.GetAttention().GetReason() == attention.Environment {
		r.Detail = fmt.Sprintf("A restart lost its variables. At your terminal, run: recoup recovery watch %.8s", r.ID)
	}
	if summary.GetDirectory() != "" {
		r.repositories = []string{summary.GetDirectory()}
	}
	r.searched = strings.ToLower(strings.Join([]string{r.ID, r.Title, r.Place, r.Status.Label}, " "))
	return r
}
