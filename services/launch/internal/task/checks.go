package task

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/base/clip"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// What a pull request's checks call for: a wait, a second run, or a fix.

const (
	maxFixesInARow = 3
	// rerunPatience is how long a forge may go on showing the run that it was asked to repeat.
	rerunPatience = 10 * time.Minute
	// maxRedChecks bounds the evidence for one fix.
	maxRedChecks = 20
)

// Short names for the contract's states.
const (
	pendingCheck   = materializerv1.CheckState_CHECK_STATE_PENDING
	redCheck       = materializerv1.CheckState_CHECK_STATE_RED
	cancelledCheck = materializerv1.CheckState_CHECK_STATE_CANCELLED
)

type check = materializerv1.Check

// seeChecks starts the count of fixes again only after a commit that was green and never red. So a check that flaps does not.
func seeChecks(pr *pb.FollowedPullRequest, r *report) {
	if pr.GetHeadCommit() != r.GetHeadCommit() {
		if pr.GetWasGreen() && !pr.GetWasRed() {
			pr.FixesInARow = 0
		}
		pr.HeadCommit, pr.WasGreen, pr.WasRed, pr.Reruns = r.GetHeadCommit(), false, false, nil
	}
	pr.Checks = nil
	for _, c := range r.GetChecks() {
		pr.Checks = append(pr.Checks, &check{Name: c.GetName(), State: c.GetState(), Url: c.GetUrl()})
	}
}

func checksIn(all []*check, state materializerv1.CheckState) []*check {
	return slices.DeleteFunc(slices.Clone(all), func(c *check) bool { return c.GetState() != state })
}

func namesOf(checks []*check) string {
	const most = 3
	var names []string
	for _, c := range checks[:min(len(checks), most)] {
		names = append(names, strings.Join(strings.Fields(clip.Head(c.GetName(), 60)), " "))
	}
	if len(checks) > most {
		names = append(names, fmt.Sprint(len(checks)-most, " more"))
	}
	return strings.Join(names, ", ")
}

// reactToChecks returns what they wait for, or "" if they have called for something.
func (tx JobTx) reactToChecks(pr *pb.FollowedPullRequest, r *report, now time.Time) (waits string) {
	pending, red, cancelled := checksIn(r.GetChecks(), pendingCheck), checksIn(r.GetChecks(), redCheck), checksIn(r.GetChecks(), cancelledCheck)
	own := slices.DeleteFunc(slices.Clone(red), func(c *check) bool { return c.GetFailure().GetRedOnBase() })
	switch {
	case len(r.GetChecks()) == 0:
		return "waits for checks or a merge, and no check has reported yet"
	case len(pending) > 0:
		return "waits for " + plural(len(pending), "check")
	case slices.ContainsFunc(red, func(c *check) bool { return c.GetFailure() == nil }):
		return "waits for a look at its red checks"
	case len(own) > 0:
		pr.WasRed = true
		return tx.reactToRed(pr, r, own, now)
	case len(cancelled) > 0:
		return "waits for you, since a check was cancelled: " + namesOf(cancelled)
	}
	pr.WasGreen = true
	if len(red) > 0 {
		return fmt.Sprintf("waits for a merge, with checks that are red on %s too, and so are not fixed: %s", r.GetBaseBranch(), namesOf(red))
	}
	return "waits for a merge, with " + plural(len(r.GetChecks()), "green check")
}

func (tx JobTx) reactToRed(pr *pb.FollowedPullRequest, r *report, red []*check, now time.Time) (waits string) {
	isBeingRerun := func(c *check) bool {
		return slices.ContainsFunc(pr.GetReruns(), func(again *pb.Rerun) bool {
			return again.GetCheckId() == c.GetId() && !again.GetRefused() && now.Sub(again.GetAskedAt().AsTime()) < rerunPatience
		})
	}
	needsFix := func(c *check) bool {
		wasRerun := slices.ContainsFunc(pr.GetReruns(), func(again *pb.Rerun) bool { return again.GetName() == c.GetName() })
		return wasRerun || !c.GetFailure().GetLooksFlaky() || !c.GetFailure().GetCanRerun()
	}
	switch {
	case slices.ContainsFunc(red, isBeingRerun):
		return "waits for the second run of " + namesOf(red)
	case !slices.ContainsFunc(red, needsFix): // The push of a fix would run them all again anyway.
		for _, c := range red {
			pr.Reruns = append(pr.Reruns, &pb.Rerun{Name: c.GetName(), CheckId: c.GetId()})
		}
	case pr.GetFixesInARow() >= maxFixesInARow:
		tx.endFollow(gaveUp, fmt.Sprintf("its checks are still red after %d fixes in a row: %s", maxFixesInARow, namesOf(red)))
	case tx.takeRound("its checks are red"):
		pr.FixesInARow++
		tx.beginWork("waits for a fix of "+namesOf(red), now)
		opening := &pb.RedChecks{SourceId: r.GetSourceId(), Commit: r.GetHeadCommit(), Checks: red[:min(len(red), maxRedChecks)]}
		job := newTurn(tx.Append(&pb.TaskEvent{Kind: &pb.TaskEvent_RedChecks{RedChecks: opening}}), byChecks)
		job.GetTurn().CommitMessage = "Fix the checks: " + namesOf(red)
		tx.resumeWith(job)
	}
	return ""
}

// ToRerun returns a pull request whose forge has yet to be asked for a second run, or nil.
func ToRerun(t *pb.Task) *pb.FollowedPullRequest {
	for _, pr := range t.GetFollow().GetPullRequests() {
		if len(OwedReruns(pr)) > 0 {
			return pr
		}
	}
	return nil
}

// OwedReruns returns the ids of those checks.
func OwedReruns(pr *pb.FollowedPullRequest) (checkIDs []string) {
	for _, again := range pr.GetReruns() {
		if again.GetAskedAt() == nil {
			checkIDs = append(checkIDs, again.GetCheckId())
		}
	}
	return checkIDs
}

// RerunAsked records the forge's answer. refusal is "" if it runs them.
func (tx JobTx) RerunAsked(sourceID, refusal string, now time.Time) {
	var asked []*check
	for _, again := range Followed(tx.Task, sourceID).GetReruns() {
		if again.GetAskedAt() == nil {
			again.AskedAt, again.Refused = timestamppb.New(now), refusal != ""
			asked = append(asked, &check{Name: again.GetName()})
		}
	}
	if refusal != "" {
		tx.Note(fmt.Sprintf("What looks flaky cannot be run again (%s): %s.", namesOf(asked), refusal))
		return
	}
	tx.Note("Running again, once, what looks flaky: " + namesOf(asked) + ".")
}

// ChecksFailure returns what a run is to fix.
func ChecksFailure(red *pb.RedChecks) *recoveryv1.Failure {
	var output strings.Builder
	for _, c := range red.GetChecks() {
		fmt.Fprintf(&output, "=== %s %s\n%s\n\n", c.GetName(), c.GetUrl(), c.GetFailure().GetOutput())
	}
	return &recoveryv1.Failure{
		FailedStep:   "checks",
		FailureClass: recoveryv1.FailureClass_FAILURE_CLASS_CHECKS_FAIL,
		Summary:      fmt.Sprintf("checks are red for %.8s: %s", red.GetCommit(), namesOf(red.GetChecks())),
		CheckOutput:  output.String(),
	}
}
