// Package janitor acts on tasks' deadlines and retentions, and on merges that no job would see. Every replica runs it,
// and the task's row settles which of them acts.
package janitor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/recoup/recoup/internal/control/records"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/server/telemetry"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	"github.com/recoup/recoup/services/launch/internal/jobs"
	"github.com/recoup/recoup/services/launch/internal/store"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// Janitor has several chores, so that a slow removal delays no deadline.
type Janitor struct {
	Store *store.Store
	Jobs  *jobs.Runner
}

// PassDeadlines stops the tasks that are overdue.
func (j Janitor) PassDeadlines(ctx context.Context) error {
	return j.each(ctx, store.Overdue(time.Now()), func(t *pb.Task) error {
		_, err := j.Jobs.Stop(ctx, t.GetId(), records.Mark{}, task.Tx.PassDeadline)
		return err
	})
}

// RemoveExpired removes the tasks whose retention is over, unless that would lose work,
// and the tombstones that nobody needs any more.
func (j Janitor) RemoveExpired(ctx context.Context) error {
	return j.each(ctx, store.Expired(time.Now()), func(t *pb.Task) error {
		if t.GetRemoved() {
			return j.Jobs.TrimTombstone(ctx, t)
		}
		return j.remove(ctx, t.GetId())
	})
}

// GlanceAtPullRequests notices the end of those whose tasks wait.
func (j Janitor) GlanceAtPullRequests(ctx context.Context) error {
	return j.each(ctx, store.Matching(store.Active, nil, task.WaitingStates), func(t *pb.Task) error { return j.Jobs.Glance(ctx, t) })
}

func (j Janitor) each(ctx context.Context, due records.Filter, act func(*pb.Task) error) error {
	tasks, _, err := j.Store.List(ctx, due, records.Page{})
	for _, t := range tasks {
		if actErr := act(t); !apierr.Is(actErr, apierr.NotFound) {
			err = errors.Join(err, actErr)
		}
	}
	return err
}

func (j Janitor) remove(ctx context.Context, id string) error {
	var claimed bool
	t, err := j.Store.Change(ctx, id, records.Mark{}, func(tx task.Tx) { claimed = tx.ClaimRemoval(time.Now()) })
	if err != nil || !claimed {
		return err
	}
	limited, cancel := context.WithTimeout(telemetry.Under(ctx, t.GetTraceparent()), time.Minute)
	defer cancel()
	_, refusal := j.Jobs.Remove(limited, jobs.Call{
		Task:   t,
		Job:    &pb.Job{Origin: pb.JobOrigin_JOB_ORIGIN_RECOUP, Kind: &pb.Job_Remove{Remove: new(pb.RemoveJob)}},
		Report: func(*pb.Update) error { return nil },
	})
	// A removal that takes longer goes on without this chore.
	if refusal == nil || limited.Err() != nil {
		return nil
	}
	_, err = j.Store.Change(ctx, id, records.Once(fmt.Sprint(t.GetCurrentTurn(), "/retention")), func(tx task.Tx) {
		tx.Note("The retention is over, but the task stays, and its removal is tried again each hour: " + apierr.Safe(refusal, nil).Message)
	})
	return err
}
