package task

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// A glance is a look at whether a task's pull requests have ended, while a turn waits and nothing polls.

// WaitingStates are those in which a turn may stay for long.
var WaitingStates = []pb.TaskState{AwaitingAnswer, AwaitingConfirmation, Waiting}

// IsDueForGlance reports whether it is time for one.
func IsDueForGlance(t *pb.Task, now time.Time) bool {
	return IsFollowed(t) && slices.Contains(WaitingStates, t.GetState()) && !now.Before(t.GetFollow().GetNextGlanceAt().AsTime())
}

// ClaimGlance reports whether the caller is the one to take it.
func (tx Tx) ClaimGlance(now time.Time) bool {
	if !IsDueForGlance(tx.Task, now) {
		return false
	}
	f := tx.Task.GetFollow()
	f.NextGlanceAt = timestamppb.New(now.Add(cmp.Or(f.GetAsked().GetPollInterval().AsDuration(), longestPause)))
	return true
}

// GlanceRequests returns what to ask about each pull request.
func GlanceRequests(t *pb.Task) []*materializerv1.ReadPullRequestRequest {
	all := PollRequests(t)
	for _, req := range all {
		req.OnlyState, req.EnvironmentId = true, cmp.Or(t.GetFollow().GetEnvironmentId(), t.GetEnvironmentId())
	}
	return all
}

// Glanced ends the following if all have ended, and with it a turn that was only for their sake.
func (tx Tx) Glanced(reports []*report) {
	t := tx.Task
	isOpenOrGone := func(r *report) bool { return r.GetState() == isOpenState || Followed(t, r.GetSourceId()) == nil }
	if !IsFollowed(t) || !slices.Contains(WaitingStates, t.GetState()) || slices.ContainsFunc(reports, isOpenOrGone) {
		return
	}
	tx.allEnded(reports)
	// A prompt of the user's that waits behind it would go with a stop.
	if isForPullRequest(FindJob(t, t.GetCurrentTurn())) && len(t.GetPendingTurns()) == 1 {
		tx.stopTurns()
	}
}

// wasNeedless reports whether a turn that was stopped only looked for a fix of a pull request that has been merged without it.
func wasNeedless(t *pb.Task, job *pb.Job) bool {
	return IsForChecks(job) && t.GetFollow().GetState() == merged
}
