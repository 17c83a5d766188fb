package task

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/model/apierr"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// How the following of a task's pull requests begins, waits and ends. Task.follow has all that it knows.
// Its job only looks at the forge. Whatever that calls for is an ordinary job, which takes its place.

// Short names for the contract's states and origins.
const (
	following = pb.FollowState_FOLLOW_STATE_FOLLOWING
	merged    = pb.FollowState_FOLLOW_STATE_MERGED
	closed    = pb.FollowState_FOLLOW_STATE_CLOSED
	gaveUp    = pb.FollowState_FOLLOW_STATE_GAVE_UP
	stopped   = pb.FollowState_FOLLOW_STATE_STOPPED

	byChecks      = pb.JobOrigin_JOB_ORIGIN_CHECKS
	byReview      = pb.JobOrigin_JOB_ORIGIN_REVIEW
	byPullRequest = pb.JobOrigin_JOB_ORIGIN_PULL_REQUEST
)

const (
	maxBots = 32

	firstPause, longestPause = 30 * time.Second, 2 * time.Minute
	// pollsAtEachPause is how many quiet polls it takes for the pause to double.
	pollsAtEachPause = 4
	minPoll, maxPoll = 100 * time.Millisecond, 24 * time.Hour
	longestQuiet     = 7 * 24 * time.Hour
)

// IsFollowed reports whether a task's pull requests are being followed.
func IsFollowed(t *pb.Task) bool { return t.GetFollow().GetState() == following }

// FollowsUnaided reports whether they are, and Recoup acts on what it sees. After a turn that was not green it only looks.
func FollowsUnaided(t *pb.Task) bool { return IsFollowed(t) && t.GetState() == Completed }

func isFollow(job *pb.Job) bool { return job.GetFollow() != nil }

// IsForChecks reports whether a job is a turn that fixes red checks.
func IsForChecks(job *pb.Job) bool { return job.GetOrigin() == byChecks }

func isForPullRequest(job *pb.Job) bool {
	return slices.Contains([]pb.JobOrigin{byChecks, byReview, byPullRequest}, job.GetOrigin())
}

// CheckUntilMerged refuses what could not be followed.
func CheckUntilMerged(asked *pb.UntilMerged) error {
	poll := asked.GetPollInterval()
	switch {
	case len(asked.GetBots()) > maxBots || slices.ContainsFunc(asked.GetBots(), func(bot string) bool { return len(bot) > 100 }):
		return apierr.Invalid("name at most %d bots, each by a login of at most 100 bytes", maxBots)
	case poll != nil && (poll.AsDuration() < minPoll || poll.AsDuration() > maxPoll):
		return apierr.Invalid("a pull request is polled every 100ms to 24h, and not every %v; change RECOUP_PR_POLL", poll.AsDuration())
	}
	return nil
}

// UntilMergedOf returns how to follow what a job publishes, or nil.
func UntilMergedOf(t *pb.Task, job *pb.Job) *pb.UntilMerged {
	if IsTurn(job) && !IsLanding(job) {
		return t.GetSpec().GetUntilMerged()
	}
	return job.GetPublish().GetUntilMerged()
}

// beginFollow starts the counts afresh, and keeps only which comments have been dealt with, and the replies that are owed.
func (tx JobTx) beginFollow(now time.Time) {
	t := tx.Task
	t.Follow = &pb.Follow{
		Asked:         UntilMergedOf(t, tx.Job),
		State:         following,
		Message:       "waits for its first look at the forge",
		PullRequests:  t.GetFollow().GetPullRequests(),
		EnvironmentId: tx.Job.GetEnvironmentId(),
		LastNewsAt:    timestamppb.New(now),
	}
	for _, pr := range t.GetFollow().GetPullRequests() {
		pr.FixesInARow = 0
	}
	tx.resendUnanswered()
	if !tx.matchPullRequests() {
		tx.endFollow(gaveUp, "there is no pull request to follow, since the task has no commit of its own")
	}
}

// matchPullRequests makes the followed ones those that the task's sources have, and reports whether there is one.
func (tx Tx) matchPullRequests() bool {
	f := tx.Task.GetFollow()
	var all []*pb.FollowedPullRequest
	for _, source := range tx.Task.GetSources() {
		if pr := Followed(tx.Task, source.GetId()); pr != nil && pr.GetUrl() == source.GetPullRequest() {
			all = append(all, pr)
		} else if source.GetPullRequest() != "" {
			all = append(all, &pb.FollowedPullRequest{SourceId: source.GetId(), Url: source.GetPullRequest()})
		}
	}
	f.PullRequests = all
	return len(all) > 0
}

// Followed returns what is known of a source's pull request, or nil.
func Followed(t *pb.Task, sourceID string) *pb.FollowedPullRequest {
	for _, pr := range t.GetFollow().GetPullRequests() {
		if pr.GetSourceId() == sourceID {
			return pr
		}
	}
	return nil
}

// KeepFollowing gives a followed task its job back once it has no other. It follows every change.
func (tx Tx) KeepFollowing() {
	t := tx.Task
	switch {
	case !IsFollowed(t):
	case t.GetRemoved():
		tx.endFollow(stopped, "the task was removed")
	case !tx.matchPullRequests():
		tx.endFollow(stopped, "the task has no pull request any more")
	case !slices.ContainsFunc(t.GetJobs(), func(job *pb.Job) bool { return !isTidy(job) }):
		job := &pb.Job{
			Origin:        pb.JobOrigin_JOB_ORIGIN_RECOUP,
			EnvironmentId: t.GetFollow().GetEnvironmentId(),
			NotBefore:     t.GetFollow().GetNextPollAt(),
			Kind:          &pb.Job_Follow{Follow: new(pb.FollowJob)},
		}
		tx.announce(job)
		tx.enqueue(job)
	}
}

// endFollow takes a clause, such as "the task was removed".
func (tx Tx) endFollow(state pb.FollowState, why string) {
	if !IsFollowed(tx.Task) {
		return
	}
	f := tx.Task.GetFollow()
	f.State, f.Message, f.OwesPush, f.NextPollAt, f.InOutage = state, why, false, nil, false
	tx.Note(FollowEnding(f))
}

// FollowEnding says in a sentence how the following has ended.
func FollowEnding(f *pb.Follow) string {
	if f.GetState() == merged || f.GetState() == closed {
		return f.GetMessage() + "."
	}
	return "Recoup no longer follows the pull request: " + f.GetMessage() + "."
}

// forgetFollowEnding is for a new turn, after which that is no longer how the task stands.
func (tx Tx) forgetFollowEnding() {
	if f := tx.Task.GetFollow(); f != nil && !IsFollowed(tx.Task) {
		f.State, f.Message = pb.FollowState_FOLLOW_STATE_UNSPECIFIED, ""
	}
}

// nextOfFollow first does what an earlier poll has left owing.
func nextOfFollow(t *pb.Task) pb.JobStep {
	switch {
	case !IsFollowed(t):
		return noStep
	case t.GetFollow().GetPollsFirst():
	case ToReplyTo(t) != nil:
		return StepReply
	case ToRerun(t) != nil:
		return StepRerunChecks
	}
	return StepPoll
}

// pause puts the next poll off, to no earlier than a time. It gives up if nothing has happened for too long.
func (tx JobTx) pause(now, earliest time.Time) {
	f := tx.Task.GetFollow()
	if now.Sub(f.GetLastNewsAt().AsTime()) >= longestQuiet {
		tx.endFollow(gaveUp, "nothing has happened for 7 days, and it still "+f.GetMessage())
		return
	}
	usual := min(firstPause<<min(f.GetQuietPolls()/pollsAtEachPause, 2), longestPause)
	next := now.Add(cmp.Or(f.GetAsked().GetPollInterval().AsDuration(), usual))
	if earliest.After(next) {
		next = earliest
	}
	f.QuietPolls++
	f.NextPollAt = timestamppb.New(next)
	if isFollow(tx.Job) {
		tx.Job.NotBefore = f.GetNextPollAt()
	}
}

// waitFor records what the following waits for, as in "waits for 2 checks".
func (tx JobTx) waitFor(message string, now time.Time) {
	f := tx.Task.GetFollow()
	if f.GetMessage() != message {
		tx.Note("The pull request " + message + ".")
	}
	f.Message, f.InOutage = message, false
	tx.pause(now, now)
}

// followFailed makes a wait of whatever keeps the forge from being asked.
func (tx JobTx) followFailed(cause error, now time.Time) {
	f, fault := tx.Task.GetFollow(), apierr.FaultOf(cause)
	if !IsFollowed(tx.Task) {
		return
	}
	if fault.GetCategory() == apierr.PublishFailed {
		tx.endFollow(gaveUp, fault.GetMessage())
		return
	}
	f.Message = "waits for the forge: " + fault.GetMessage()
	if !f.GetInOutage() {
		tx.Note("The pull request " + f.GetMessage() + ".")
	}
	f.InOutage, f.PollsFirst = true, true
	tx.pause(now, fault.GetResetsAt().AsTime())
}

// A remote that is ahead is taken in first, so only a branch that has dropped pushed commits is refused so often.
const maxRefusedPushes = 3

// followsThoughBehind reports whether a publish was to begin the following, and has only met commits that were pushed by others.
func (tx JobTx) followsThoughBehind(cause error) bool {
	hasPullRequest := slices.ContainsFunc(tx.Task.GetSources(), func(s *materializerv1.Source) bool { return s.GetPullRequest() != "" })
	return UntilMergedOf(tx.Task, tx.Job) != nil && apierr.FaultOf(cause).GetRemoteIsAhead() && hasPullRequest
}

// followInPlaceOfPush leaves it to the first poll to take those in, and then to push.
func (tx JobTx) followInPlaceOfPush(now time.Time) {
	tx.Job.LastStep = StepPublish
	tx.beginFollow(now)
	tx.Task.Follow.OwesPush, tx.Task.Follow.RefusedPushes = true, 1
}

// pushEnded records how the push that the following has asked for went.
func (tx JobTx) pushEnded(ending *pb.JobEnding, now time.Time) {
	f := tx.Task.GetFollow()
	switch {
	case !IsFollowed(tx.Task):
	case ending.GetOutcome() == succeeded:
		f.OwesPush, f.RefusedPushes, f.NextPollAt = false, 0, nil
	case ending.GetOutcome() == cancelled:
		tx.endFollow(stopped, "its push was stopped")
	case ending.GetFault().GetRemoteIsAhead() && f.GetRefusedPushes()+1 < maxRefusedPushes:
		f.RefusedPushes++
		tx.pause(now, now)
	default:
		tx.followFailed(ErrorOf(ending), now)
	}
}

// turnEndedGreen has the next poll push what the turn has made.
func (tx Tx) turnEndedGreen(job *pb.Job) {
	if f := tx.Task.GetFollow(); IsFollowed(tx.Task) && job.GetLastStep() != StepPublish {
		f.OwesPush, f.NextPollAt, f.Message = true, nil, "waits for the task's work to be pushed"
	}
}

// FollowCommitMessage is for the end of a followed task's turn.
func FollowCommitMessage(t *pb.Task, job *pb.Job) string {
	if SyncOf(job) != nil {
		return "Fix the gate after: " + t.GetTitle()
	}
	for _, pr := range t.GetFollow().GetPullRequests() {
		if reply := pr.GetOwedReply(); reply != nil && !reply.GetIsCommitted() {
			return reply.GetCommitMessage()
		}
	}
	return cmp.Or(job.GetTurn().GetCommitMessage(), t.GetTitle())
}

// Committed records the commits that end a followed task's turn.
func (tx JobTx) Committed(updated []*materializerv1.Source) {
	tx.Job.LastStep = StepCommit
	tx.UpdateSources(updated)
	for _, pr := range tx.Task.GetFollow().GetPullRequests() {
		reply := pr.GetOwedReply()
		if !reply.GetIsAnswered() || reply.GetIsCommitted() {
			continue
		}
		reply.IsCommitted = true
		for _, source := range tx.Task.GetSources() {
			if hasUnpushed(source) && reply.GetChangedSourceId() != pr.GetSourceId() {
				reply.ChangedSourceId = source.GetId()
			}
		}
	}
}

func hasUnpushed(source *materializerv1.Source) bool {
	k := source.GetCheckout()
	return isWorktree(source) && k.GetBranchTip() != source.GetPushed().GetCommit() && k.GetBranchTip() != k.GetMergeBase()
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
