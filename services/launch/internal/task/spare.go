package task

import (
	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/model/sources"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// SpareObstacle says why there can be no spare for a task, or is empty if there can.
func SpareObstacle(t *pb.Task) string {
	switch all := t.GetSources(); {
	case IsRemote(t):
		return "they are only for tasks on this machine"
	case len(all) != 1 || sources.IsLink(all[0]):
		return "they are only for tasks that have one source, in a worktree"
	}
	return ""
}

// MayTakeSpare is false for a task that says no, and for one that may not start for a long time.
func MayTakeSpare(t *pb.Task, isAutomatic bool) bool {
	saysNo := t.Spec.Spares != nil && t.GetSpec().GetSpares() == 0
	return !saysNo && !isAutomatic && len(t.GetSpec().GetAfter()) == 0
}

// SpareLike returns the parts of a new task that the next one is likely to share.
func SpareLike(t *pb.Task) *pb.Task {
	source := proto.CloneOf(t.GetSources()[0])
	source.Branch, source.PullRequest, source.LandsOnBase = "", "", false
	return &pb.Task{
		FromSpare: true,
		Spec:      &pb.TaskSpec{Host: t.GetSpec().GetHost(), Agent: t.GetSpec().GetAgent()},
		Sources:   []*materializerv1.Source{source},
	}
}
