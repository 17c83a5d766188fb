package task

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/apierr"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// A tombstone is the record of a removed task. It holds what is owed to the host, and what a restore needs.

// IsRestorable reports whether a removed task's host still has checkpoints of it.
func IsRestorable(t *pb.Task, now time.Time) bool {
	return t.GetRestorableUntil() != nil && now.Before(t.GetRestorableUntil().AsTime())
}

// MayBecomeRestorable is IsRestorable, or else the last checkpoint waits for a host that is away.
func MayBecomeRestorable(t *pb.Task, now time.Time) bool {
	return IsRestorable(t, now) || slices.ContainsFunc(t.GetOwed(), (*pb.Hold).GetRemoveRoot) && !OwesPurge(t)
}

// ToRestore returns the worktrees that are gone, and whose work a restore brings back.
func ToRestore(t *pb.Task, now time.Time) ([]*materializerv1.Source, error) {
	id := ids.Short(t.GetId())
	gone := slices.Clone(t.GetDetachedSources())
	switch {
	case !t.GetRemoved() && len(gone) == 0:
		return nil, apierr.New(apierr.WrongState,
			"task %s has not been removed; `recoup task rewind %[1]s` puts its worktrees back, and `recoup task pull %[1]s` puts its work on a branch", id)
	case !t.GetRemoved():
		return gone, nil
	case !MayBecomeRestorable(t, now):
		return nil, apierr.New(apierr.NotFound, "no checkpoint of task %s is kept, so it cannot be restored", id)
	}
	present := Worktrees(t)
	return append(present, gone...), nil
}

// OwesPurge reports whether a removed task's checkpoints have yet to be dropped.
func OwesPurge(t *pb.Task) bool {
	return slices.ContainsFunc(t.GetOwed(), (*pb.Hold).GetDropCheckpoints)
}

// Purge has the checkpoints of a task that is removed already dropped.
func (tx Tx) Purge(now time.Time) {
	tx.owePurge()
	for _, job := range tx.Task.GetJobs() {
		job.NotBefore = nil // Somebody waits now.
	}
	tx.queueTidy(now)
}

func (tx Tx) owePurge() {
	tx.Task.RestorableUntil = nil
	tx.owe(&pb.Hold{Name: tx.Task.GetId() + "-purge", DropCheckpoints: true})
}

// Trim keeps of a tombstone with no jobs only what lists, restores and purges it.
func (tx Tx) Trim() {
	t := tx.Task
	if len(t.GetJobs())+len(t.GetNotices()) > 0 {
		return
	}
	kept := &pb.Task{
		Id:              t.GetId(),
		State:           t.GetState(),
		Title:           t.GetTitle(),
		CreatedAt:       t.GetCreatedAt(),
		Spec:            &pb.TaskSpec{Host: t.GetSpec().GetHost(), Labels: t.GetSpec().GetLabels()},
		Sources:         t.GetSources(),
		DetachedSources: t.GetDetachedSources(),
		EnvironmentId:   t.GetEnvironmentId(),
		Traceparent:     t.GetTraceparent(),
		ReachedHost:     HasReachedHost(t),
		RestorableUntil: t.GetRestorableUntil(),
		Landed:          t.GetLanded(),
		Landings:        t.GetLandings(),
		FromSpare:       t.GetFromSpare(),
		Removed:         true,
		Trimmed:         true,
	}
	proto.Reset(t)
	proto.Merge(t, kept)
}
