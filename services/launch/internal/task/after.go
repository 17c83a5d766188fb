package task

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// How a task waits for those that it starts after. Meanwhile it has nothing on its host.

const maxAfter = 32

func awaitsTasks(t *pb.Task) bool { return len(t.GetSpec().GetAfter()) > 0 && !t.GetAfterMet() }

// AwaitedOf says how a task stands, for one that waits for it. other is nil if it is no longer known.
func AwaitedOf(t *pb.Task, id string, other *pb.Task) (*pb.AwaitedTask, error) {
	for _, seen := range t.GetAwaited() {
		if other == nil && seen.GetTaskId() == id && len(seen.GetLandings()) > 0 {
			return seen, nil
		}
	}
	a := &pb.AwaitedTask{TaskId: id, State: other.GetState()}
	switch {
	case other.GetLanded():
		a.IsDone, a.Landings = true, other.GetLandings()
	case other == nil || other.GetRemoved():
		return nil, apierr.Fault(apierr.SourceMissing, nil, "task %s, which this one starts after, was removed before its work had landed; start this one again without it", ids.Short(id))
	default:
		a.IsDone = other.GetState() == Completed && AtRest(other) && !other.GetSpec().GetLand()
	}
	return a, nil
}

// IsNews reports whether the tasks that one waits for stand otherwise than it has recorded.
func IsNews(t *pb.Task, awaited []*pb.AwaitedTask) bool {
	return !slices.EqualFunc(t.GetAwaited(), awaited, func(a, b *pb.AwaitedTask) bool { return proto.Equal(a, b) })
}

// AllDone reports whether the wait is over.
func AllDone(awaited []*pb.AwaitedTask) bool {
	return !slices.ContainsFunc(awaited, func(a *pb.AwaitedTask) bool { return !a.GetIsDone() })
}

// StillAwaits records how the tasks stand, and says so when one has come to rest without its result.
func (tx JobTx) StillAwaits(awaited []*pb.AwaitedTask) {
	for i, a := range awaited {
		isFirstLook := i >= len(tx.Task.GetAwaited())
		hasStalled := slices.Contains([]pb.TaskState{Failed, Cancelled, Created}, a.GetState())
		switch {
		case a.GetIsDone():
		case hasStalled && (isFirstLook || tx.Task.GetAwaited()[i].GetState() != a.GetState()):
			tx.Note(fmt.Sprintf("Task %s is %s. This one goes on waiting for it.", ids.Short(a.GetTaskId()), enum.Name(a.GetState())))
		case isFirstLook:
			tx.Note(fmt.Sprintf("Waiting for task %s.", ids.Short(a.GetTaskId())))
		}
	}
	tx.Task.Awaited = awaited
}

// Heirs returns those of a task's sources that begin with the work in another task's source.
func Heirs(t *pb.Task, of *materializerv1.Source) []*materializerv1.Source {
	return slices.DeleteFunc(slices.Clone(t.GetSources()), func(s *materializerv1.Source) bool {
		return !isWorktree(of) || sources.IsLink(s) || !isSameRepository(s, of)
	})
}

// AfterMet ends the wait, unless another job has just gone before it. inherited has commits, by source.
func (tx JobTx) AfterMet(inherited map[string][]string) {
	t := tx.Task
	if !isFirst(t, tx.Job) {
		return
	}
	for _, source := range t.GetSources() {
		source.InheritedCommits = inherited[source.GetId()]
	}
	t.AfterMet, t.Awaited = true, nil
	tx.Enter(Launching)
}
