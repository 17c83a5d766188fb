package task

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/model/apierr"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// What a look at the forge calls for. Each poll begins at most one job.

const (
	maxFollowRounds = 10
	// The forge's clock may be behind Recoup's by this much.
	clockSlack = time.Hour
)

// Short names for the contract's states and sides.
const (
	isOpenState   = materializerv1.PullRequestState_PULL_REQUEST_STATE_OPEN
	isMergedState = materializerv1.PullRequestState_PULL_REQUEST_STATE_MERGED

	baseSide = materializerv1.PullRequestSide_PULL_REQUEST_SIDE_BASE
	headSide = materializerv1.PullRequestSide_PULL_REQUEST_SIDE_HEAD
)

type report = materializerv1.PullRequestReport

// PollRequests returns what to ask about each of the task's pull requests.
func PollRequests(t *pb.Task) (all []*materializerv1.ReadPullRequestRequest) {
	f := t.GetFollow()
	for _, pr := range f.GetPullRequests() {
		all = append(all, &materializerv1.ReadPullRequestRequest{
			Source:          Row(t, pr.GetSourceId()),
			KnownCommentIds: pr.GetKnownCommentIds(),
			// A pull request that is older than the task has a history, which is no news.
			Since:           timestamppb.New(t.GetCreatedAt().AsTime().Add(-clockSlack)),
			Bots:            f.GetAsked().GetBots(),
			ExplainFailures: FollowsUnaided(t) && !f.GetOwesPush(),
		})
	}
	return all
}

// Polled records how the pull requests stand, and begins what they call for.
func (tx JobTx) Polled(reports []*report, now time.Time) {
	t := tx.Task
	if !IsFollowed(t) {
		return
	}
	t.Follow.PollsFirst = false
	open := slices.DeleteFunc(slices.Clone(reports), func(r *report) bool { return r.GetState() != isOpenState })
	if len(open) == 0 {
		tx.allEnded(reports)
		return
	}
	for _, r := range reports {
		if tx.see(r) {
			tx.hadNews(now)
		}
	}
	switch {
	case !IsFollowed(t):
	case !FollowsUnaided(t):
		tx.waitFor("waits for you, since the task's last turn did not complete", now)
	case tx.takeCommits(open, now), tx.pushWork():
	default:
		tx.reactToAny(open, now)
	}
}

func (tx Tx) hadNews(now time.Time) {
	f := tx.Task.GetFollow()
	f.LastNewsAt, f.QuietPolls = timestamppb.New(now), 0
}

// see keeps what the task shows of a pull request, and reports whether that has changed.
func (tx Tx) see(r *report) (isNews bool) {
	pr := Followed(tx.Task, r.GetSourceId())
	before := proto.CloneOf(pr)
	if pr.State = r.GetState(); r.GetState() != isOpenState {
		return before.GetState() != pr.GetState()
	}
	pr.BaseBranch = r.GetBaseBranch()
	for _, part := range r.GetUnreadable() {
		if !slices.Contains(pr.GetUnreadable(), part) {
			tx.Note(fmt.Sprintf("Warning: for %s your token cannot read %s, so Recoup goes without those.", pr.GetUrl(), part))
		}
	}
	pr.Unreadable = r.GetUnreadable()
	seeChecks(pr, r)
	tx.showWithheld(pr, r)
	return !proto.Equal(before, pr)
}

func (tx Tx) allEnded(reports []*report) {
	state := merged
	var facts, leftOut []string
	for _, r := range reports {
		pr := Followed(tx.Task, r.GetSourceId())
		if r.GetState() != isMergedState {
			state, facts = closed, append(facts, r.GetUrl()+" was closed without a merge")
		} else if facts = append(facts, r.GetUrl()+" was merged"); r.GetLacksWork() {
			leftOut = append(leftOut, r.GetUrl())
		}
		pr.State, pr.HeadCommit, pr.OwedReply = r.GetState(), r.GetHeadCommit(), nil
	}
	if len(leftOut) > 0 {
		tx.endFollow(gaveUp, strings.Join(leftOut, " and ")+" was merged without the task's latest commits, which need a pull request of their own")
		return
	}
	tx.endFollow(state, strings.Join(facts, ", and "))
}

// takeCommits begins a sync with a branch that somebody else has pushed to, if there is one.
func (tx JobTx) takeCommits(open []*report, now time.Time) (began bool) {
	i := slices.IndexFunc(open, func(r *report) bool {
		return r.GetBranchCommit() != "" && r.GetBranchCommit() != Row(tx.Task, r.GetSourceId()).GetPushed().GetCommit()
	})
	if i >= 0 {
		tx.syncWith(&pb.Sync{SourceId: open[i].GetSourceId(), Side: headSide}, "waits while the task takes in what was pushed", now)
	}
	return i >= 0
}

func (tx JobTx) syncWith(asked *pb.Sync, message string, now time.Time) {
	tx.beginWork(message, now)
	asked.AutoConfirm = tx.Task.GetFollow().GetAsked().GetAutoConfirm()
	job := newTurn(tx.Append(&pb.TaskEvent{Kind: &pb.TaskEvent_Sync{Sync: asked}}), byPullRequest)
	job.EnvironmentId = tx.Task.GetFollow().GetEnvironmentId()
	tx.beginSync(job, asked)
}

// canSyncLater reports whether such a sync has met an outage before it changed anything. A later poll then begins it again.
func (tx JobTx) canSyncLater(cause error) bool {
	return isForPullRequest(tx.Job) && SyncOf(tx.Job).GetStaysCompleted() && apierr.FaultOf(cause).GetCategory() == apierr.RemoteUnreachable
}

func (tx Tx) beginWork(message string, now time.Time) {
	f := tx.Task.GetFollow()
	f.Message, f.InOutage, f.NextPollAt = message, false, nil
	tx.hadNews(now)
}

// pushWork begins the push that a green turn has left owing, if it has made anything.
func (tx JobTx) pushWork() (began bool) {
	t, f := tx.Task, tx.Task.GetFollow()
	// After a refusal the row may not know the branch's tip.
	if f.OwesPush = f.GetOwesPush() && (slices.ContainsFunc(t.GetSources(), hasUnpushed) || f.GetRefusedPushes() > 0); !f.GetOwesPush() {
		return false
	}
	publication := &materializerv1.Publication{Push: true}
	needsPullRequest := func(s *materializerv1.Source) bool {
		return hasUnpushed(s) && (s.GetPullRequest() == "" || Followed(t, s.GetId()).GetState() == isMergedState)
	}
	if slices.ContainsFunc(t.GetSources(), needsPullRequest) {
		publication.PullRequestTitle, publication.PullRequestOptional, publication.Draft = t.GetTitle(), true, t.GetSpec().GetDraft()
	}
	job := &pb.Job{Origin: byPullRequest, EnvironmentId: f.GetEnvironmentId(), Kind: &pb.Job_Publish{Publish: &pb.PublishJob{Publication: publication}}}
	tx.announce(job)
	tx.enqueue(job)
	return true
}

func (tx JobTx) reactToAny(open []*report, now time.Time) {
	var waits []string
	for _, r := range open {
		if ToReplyTo(tx.Task) != nil {
			return // The turn had nothing to push, and the reply is due at once.
		}
		wait := tx.react(Followed(tx.Task, r.GetSourceId()), r, now)
		if wait == "" {
			return
		}
		waits = append(waits, wait)
	}
	tx.waitFor(strings.Join(slices.Compact(waits), ", and another "), now)
}

// react returns what a pull request waits for, or "" if it has called for something.
func (tx JobTx) react(pr *pb.FollowedPullRequest, r *report, now time.Time) (waits string) {
	switch {
	case r.GetHeadCommit() != r.GetBranchCommit():
		return "waits for the forge to show the latest push"
	case r.GetConflicts():
		if tx.takeRound("it conflicts with " + r.GetBaseBranch()) {
			asked := &pb.Sync{SourceId: r.GetSourceId(), Side: baseSide, Method: materializerv1.SyncMethod_SYNC_METHOD_MERGE}
			tx.syncWith(asked, "waits while the task takes in "+r.GetBaseBranch(), now)
		}
		return ""
	case len(steering(r)) > 0:
		if tx.takeRound("it has new comments") {
			tx.sendReview(pr, r, now)
		}
		return ""
	}
	return tx.reactToChecks(pr, r, now)
}

// takeRound counts one, or gives up. need says what it was for.
func (tx Tx) takeRound(need string) bool {
	f := tx.Task.GetFollow()
	if f.GetRounds() >= maxFollowRounds {
		tx.endFollow(gaveUp, fmt.Sprintf("%s, and has had %d rounds of work already", need, maxFollowRounds))
		return false
	}
	f.Rounds++
	return true
}

// tookCommits records that the task has all that its branch on the remote has.
func (tx JobTx) tookCommits() {
	for _, plan := range SyncOf(tx.Job).GetPlans() {
		if source := Row(tx.Task, plan.GetSourceId()); plan.GetBase().GetIsOwnBranch() {
			source.Pushed = &materializerv1.Pushed{Remote: source.GetPushed().GetRemote(), Commit: plan.GetBase().GetCommit()}
		}
	}
}
