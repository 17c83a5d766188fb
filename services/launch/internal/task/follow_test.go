package task

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
)

func followed(t *testing.T) *simulation {
	s := newSimulation(t, specOf([]string{"publish", "until-merged"}))
	_ = s.request([]string{"prompt", "launch"})
	s.drive(nil)
	return s
}

func (s *simulation) pause() time.Duration {
	return s.task.GetFollow().GetNextPollAt().AsTime().Sub(s.now)
}

func TestPollsSlowDownUntilThereIsNews(t *testing.T) {
	s := followed(t)
	var pauses []string
	for range 10 {
		pauses = append(pauses, s.pause().String())
		s.now = s.now.Add(s.pause())
		s.drive(nil)
	}
	if got, want := strings.Join(pauses, " "), "30s 30s 30s 30s 1m0s 1m0s 1m0s 1m0s 2m0s 2m0s"; got != want {
		t.Errorf("the pauses are %s, want %s", got, want)
	}
	s.forge.tell("pending")
	s.poll(nil)
	if s.pause() != firstPause {
		t.Errorf("after news the pause is %v", s.pause())
	}

	limit := apierr.FromFault(&commonv1.Fault{Category: apierr.RemoteUnreachable, ResetsAt: timestamppb.New(s.now.Add(time.Hour))})
	s.must(func(tx Tx) { JobTx{tx, tx.Task.GetJobs()[0]}.Fail(StepPoll, limit, s.now) })
	if s.pause() != time.Hour {
		t.Errorf("at a rate limit the pause is %v", s.pause())
	}
}

func TestThereAreTenRoundsInAll(t *testing.T) {
	s := followed(t)
	// A commit that is only ever green starts the count of fixes again, but not that of rounds.
	for round := range maxFollowRounds + 1 {
		s.forge.tell("green")
		s.poll(nil)
		s.forge.tell("comment")
		s.poll(nil)
		if isLast := round == maxFollowRounds; IsFollowed(s.task) == isLast {
			t.Fatalf("after %d rounds it is %v", round, s.task.GetFollow())
		}
	}
	if len(s.forge.replies) != maxFollowRounds || !Attention(s.task).GetNeedsPerson() {
		t.Errorf("there are %d replies, and the task has %v", len(s.forge.replies), Attention(s.task))
	}
}

func TestACommitThatStaysGreenStartsTheCountOfFixesAgain(t *testing.T) {
	s := followed(t)
	for _, news := range []string{"red", "red", "red", "green", "comment", "red"} {
		s.forge.tell(news)
		s.poll(nil)
	}
	if pr := Followed(s.task, "first"); !IsFollowed(s.task) || pr.GetFixesInARow() != 1 {
		t.Errorf("it is %v", s.task.GetFollow())
	}
}

func TestWorkThatIsPushedAfterTheMergeIsNotCalledMerged(t *testing.T) {
	s := followed(t)
	s.forge.tell("merged")
	s.poll(nil)
	_ = s.request([]string{"prompt", "more"})
	s.drive(nil)
	if f := s.task.GetFollow(); f.GetState() != pb.FollowState_FOLLOW_STATE_GAVE_UP || !strings.Contains(f.GetMessage(), "without the task's latest") {
		t.Errorf("it is %v", f)
	}
}
