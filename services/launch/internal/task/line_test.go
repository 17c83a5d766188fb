package task

import (
	"testing"
	"time"

	"github.com/recoup/recoup/internal/testenv"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
)

func TestLandingsOnOneBranchTakeTurns(t *testing.T) {
	asked := 0
	land := func(id, into string) *simulation {
		s := newSimulation(t, specOf([]string{"gate"}))
		s.task.Id = id
		testenv.Must(0, s.request([]string{"prompt", "launch"}))(t)
		s.drive(nil)
		asked++
		s.now, s.baseTip = s.now.Add(time.Duration(asked)*time.Second), 1
		testenv.Must(0, s.change(func(tx Tx) error { return tx.Sync(&pb.Sync{Land: &pb.Land{Into: into}}, "") }))(t)
		return s
	}
	first, second, third, elsewhere, fourth := land("z", ""), land("y", "main"), land("x", ""), land("w", "release"), land("v", "")
	want := func(s *simulation, ahead string) {
		t.Helper()
		if got := NextAhead(s.task, []*pb.Task{first.task, second.task, third.task, elsewhere.task, fourth.task}).GetId(); got != ahead {
			t.Errorf("%s waits for %q, want %q", s.task.GetId(), got, ahead)
		}
	}
	// The first three may check and commit their work at once.
	want(third, "")
	want(fourth, "z")
	for _, s := range []*simulation{first, second, third, fourth} {
		s.drive([]string{"until=publish"})
	}
	want(first, "")
	want(second, "z")
	want(third, "y")
	want(elsewhere, "")

	// A fixer keeps the task's turn. A wait for a person gives it up, and the task then goes to the back.
	first.drive([]string{"gate=red", "until=follow_recovery"})
	want(second, "z")
	first.must(func(tx Tx) { tx.Enter(AwaitingConfirmation) })
	want(second, "")
	first.now = first.now.Add(time.Hour)
	first.drive([]string{"until=await_line"})
	want(first, "v")

	second.drive(nil)
	want(third, "")
}
