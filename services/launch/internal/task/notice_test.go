package task

import (
	"testing"
	"time"

	pb "github.com/recoup/recoup/pkg/api/launch/v1"
)

func TestANoticeSaysLandedOnlyIfABranchMoved(t *testing.T) {
	moved, unmoved := &pb.Landing{Branch: "main"}, &pb.Landing{Branch: "trunk", NothingNew: true}
	for _, test := range []struct {
		landings []*pb.Landing
		want     string
	}{
		{[]*pb.Landing{moved}, "The task has landed on main."},
		{[]*pb.Landing{unmoved}, "The task is completed, but had nothing to land."},
		{[]*pb.Landing{unmoved, moved}, "The task has landed on main."},
	} {
		task := &pb.Task{State: Completed, Landed: true, Landings: test.landings}
		if got := NoticeSince(Standing{}, task, time.Time{}).GetMessage(); got != test.want {
			t.Errorf("after %v: got %q, want %q", test.landings, got, test.want)
		}
	}
}
