package view

import (
	"fmt"
	"strings"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/ids"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

var followWords = map[launchv1.FollowState]string{
	launchv1.FollowState_FOLLOW_STATE_FOLLOWING: "PR open",
	launchv1.FollowState_FOLLOW_STATE_MERGED:    "PR merged",
	launchv1.FollowState_FOLLOW_STATE_CLOSED:    "PR closed",
	launchv1.FollowState_FOLLOW_STATE_GAVE_UP:   "PR needs you",
}

// FollowInBrief says for a list how a task's pull requests stand, or returns "".
func FollowInBrief(t *launchv1.Task) string { return followWords[t.GetFollow().GetState()] }

func (v *View) followHeadline(t *launchv1.Task) {
	headline := func(how string) string {
		return fmt.Sprintf("Task %s is completed, %s: %s", ids.Short(t.GetId()), how, t.GetTitle())
	}
	switch t.GetFollow().GetState() {
	case launchv1.FollowState_FOLLOW_STATE_MERGED:
		v.Checkf(true, "%s", headline("and has been merged"))
	case launchv1.FollowState_FOLLOW_STATE_CLOSED:
		v.Checkf(false, "%s", headline("but its pull request was closed"))
	case launchv1.FollowState_FOLLOW_STATE_GAVE_UP:
		v.Checkf(false, "%s", headline("but its pull request needs you"))
	default:
		v.lines(warn.Render("● "), plain, headline("and follows its pull request"))
	}
}

// FollowFacts says what a task's pull requests wait for, and shows their checks and the comments that the agent was not given.
func FollowFacts(t *launchv1.Task) (facts [][]string) {
	f := t.GetFollow()
	switch f.GetState() {
	case launchv1.FollowState_FOLLOW_STATE_UNSPECIFIED:
		return nil
	case launchv1.FollowState_FOLLOW_STATE_FOLLOWING:
		facts = [][]string{{"Status", "It " + f.GetMessage()}}
	case launchv1.FollowState_FOLLOW_STATE_MERGED, launchv1.FollowState_FOLLOW_STATE_CLOSED:
		return [][]string{{"Status", f.GetMessage()}}
	default:
		facts = [][]string{{"Status", "No longer followed: " + f.GetMessage()}}
	}
	for _, pr := range f.GetPullRequests() {
		if state := pr.GetState(); state > materializerv1.PullRequestState_PULL_REQUEST_STATE_OPEN {
			facts = append(facts, []string{"Ended", pr.GetUrl() + " is " + enum.Name(state)})
			continue
		}
		facts = append(facts, checkFacts(pr.GetChecks())...)
		if len(pr.GetUnreadable()) > 0 {
			facts = append(facts, []string{"Unknown", "Your token cannot read " + strings.Join(pr.GetUnreadable(), ", or ")})
		}
		for _, c := range pr.GetWithheldComments() {
			facts = append(facts, []string{"Comment", Reveal(c.GetAuthor()+": "+c.GetBody()) + " (not for the agent: " + c.GetWithheldBecause() + ")"})
		}
	}
	return facts
}

// checkFacts lists the first checks. The server puts those that are not green first.
func checkFacts(checks []*materializerv1.Check) (facts [][]string) {
	const most = 10
	label := "Checks"
	for _, c := range checks[:min(len(checks), most)] {
		line := enum.Name(c.GetState()) + " " + c.GetName()
		if c.GetState() != materializerv1.CheckState_CHECK_STATE_GREEN {
			line += " " + c.GetUrl()
		}
		facts, label = append(facts, []string{label, Reveal(strings.TrimSpace(line))}), ""
	}
	if more := len(checks) - most; more > 0 {
		facts = append(facts, []string{"", fmt.Sprintf("and %d more", more)})
	}
	return facts
}

// FixOf says what a turn for red checks is about.
func FixOf(red *launchv1.RedChecks) string {
	var names []string
	for _, c := range red.GetChecks() {
		names = append(names, c.GetName())
	}
	return Reveal("fix the red checks: " + strings.Join(names, ", "))
}
