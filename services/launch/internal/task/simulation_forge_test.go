package task

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// forge is the pull request of a simulation, and its branch on the remote.
type forge struct {
	state materializerv1.PullRequestState
	// head is the remote's commit, and taken the latest of those that the worktree has.
	head, taken string
	// merged is the head that the merge had.
	merged string
	// checks is one of the words of tell, or "" before any has reported.
	checks            string
	runs              int
	conflicts, isDown bool
	comments          []*comment
	replies           []string
}

// tell has something happen on the forge.
func (f *forge) tell(what string) {
	switch what {
	case "merged":
		f.state, f.merged = isMergedState, cmp.Or(f.merged, f.head)
	case "closed":
		f.state = materializerv1.PullRequestState_PULL_REQUEST_STATE_CLOSED
	case "down", "up":
		f.isDown = what == "down"
	case "conflicts":
		f.conflicts = true
	case "pushed":
		f.head, f.checks = f.head+" and theirs", ""
	case "comment", "stranger":
		c := &comment{Id: fmt.Sprint(len(f.comments)), Author: "writer", Body: fmt.Sprintf("<comment %d>", len(f.comments))}
		if what == "stranger" {
			c.Author, c.Body, c.WithheldBecause = "stranger", "<withheld>", "its author has no write access"
		}
		f.comments = append(f.comments, c)
	default:
		f.checks = what
		f.runs++
	}
}

func (f *forge) report(req *materializerv1.ReadPullRequestRequest) *report {
	r := &report{SourceId: "first", Url: "PR", State: f.state, HeadCommit: f.head, BranchCommit: f.head, BaseBranch: "main", Conflicts: f.conflicts}
	r.LacksWork = f.state == isMergedState && !strings.HasPrefix(f.merged, req.GetSource().GetCheckout().GetBranchTip())
	r.Comments = slices.DeleteFunc(slices.Clone(f.comments), func(c *comment) bool { return slices.Contains(req.GetKnownCommentIds(), c.GetId()) })
	c := &check{Id: fmt.Sprint(f.runs), Name: "ci", State: redCheck}
	switch f.checks {
	case "":
		return r
	case "green":
		c.State = materializerv1.CheckState_CHECK_STATE_GREEN
	case "pending":
		c.State = pendingCheck
	default:
		c.Failure = &materializerv1.CheckFailure{CanRerun: true, LooksFlaky: f.checks == "flaky", RedOnBase: f.checks == "red-on-base"}
	}
	r.Checks = []*check{c}
	return r
}

// refusal returns the error with which the forge or the remote would answer a step, or nil.
func (s *simulation) refusal(job *pb.Job, step pb.JobStep) error {
	f := &s.forge
	isPush := step == StepPublish && s.pushes(job)
	asksForge := slices.Contains([]pb.JobStep{StepPoll, StepReply, StepRerunChecks}, step) || step == StepPlanSync && SyncOf(job).GetAsked().GetSide() != 0
	switch {
	case f.isDown && (isPush || asksForge):
		return apierr.Fault(apierr.RemoteUnreachable, nil, "the forge cannot be reached")
	case isPush && f.head != f.taken:
		return apierr.FromFault(&commonv1.Fault{Category: apierr.PublishFailed, Message: "the remote is ahead", RemoteIsAhead: true})
	}
	return nil
}

func (s *simulation) pushes(job *pb.Job) bool {
	return job.GetPublish().GetPublication().GetPush() || IsTurn(job) && !IsLanding(job)
}

// first returns the task's worktree with all its files committed.
func (s *simulation) first() *materializerv1.Source {
	source := proto.CloneOf(Row(s.task, "first"))
	if source.GetCheckout() != nil {
		source.Checkout.BranchTip = s.files()
	}
	return source
}

func (s *simulation) publish(job *pb.Job) func(JobTx) {
	source, f := s.first(), &s.forge
	if s.pushes(job) && source.GetCheckout() != nil {
		if f.head != s.files() {
			f.checks = ""
		}
		f.head, f.taken, f.conflicts = s.files(), s.files(), f.conflicts && s.syncedWith != s.baseTip
		source.PullRequest, source.Pushed = "PR", &materializerv1.Pushed{Commit: f.head}
	}
	return func(tx JobTx) { tx.Published([]*materializerv1.Source{source}, s.now) }
}

func (s *simulation) performOfFollow(step pb.JobStep) func(JobTx) {
	f := &s.forge
	switch step {
	case StepPoll:
		reports := []*report{f.report(PollRequests(s.task)[0])}
		return func(tx JobTx) { tx.Polled(reports, s.now) }
	case StepRerunChecks:
		return func(tx JobTx) { tx.RerunAsked("first", "", s.now) }
	case StepReply:
		req := ReplyRequest(s.task, ToReplyTo(s.task))
		if commit := req.GetCommit(); commit != "" && commit != Row(s.task, "first").GetPushed().GetCommit() {
			s.t.Fatalf("the reply names %q, which is not pushed", commit)
		}
		if !slices.Contains(f.replies, req.GetKey()) {
			f.replies = append(f.replies, req.GetKey())
		}
		return func(tx JobTx) { tx.Replied("first", "") }
	case StepCommit:
		source := s.first()
		return func(tx JobTx) { tx.Committed([]*materializerv1.Source{source}) }
	}
	s.t.Fatalf("the simulation lacks the step %v", step)
	return nil
}

// checkComments wants none sent twice, and none that was withheld.
func (s *simulation) checkComments() {
	all := strings.Join(slices.Collect(maps.Values(s.sent)), "")
	for _, c := range s.forge.comments {
		if sent := strings.Count(all, c.GetBody()); sent > 1 || sent == 1 && c.GetWithheldBecause() != "" {
			s.t.Fatalf("the agent was sent %q", s.sent)
		}
	}
}
