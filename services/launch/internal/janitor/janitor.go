// Package janitor acts on tasks' deadlines and retentions. Every replica runs it,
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
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	"github.com/recoup/recoup/services/launch/internal/change"
	"github.com/recoup/recoup/services/launch/internal/store"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// Janitor has two chores, so that a slow removal delays no deadline.
type Janitor struct {
	Store   *store.Store
	Changes *change.Changes
}

// PassDeadlines stops the tasks that are overdue.
func (j Janitor) PassDeadlines(ctx context.Context) error {
	return j.each(ctx, store.Overdue(time.Now()), func(t *pb.Task) error {
		_, err := j.Store.Change(ctx, t.GetId(), records.Mark{}, task.Change.PassDeadline)
		return err
	})
}

// RemoveExpired removes the tasks whose retention is over, unless that would lose work.
func (j Janitor) RemoveExpired(ctx context.Context) error {
	return j.each(ctx, store.Expired(time.Now()), func(t *pb.Task) error { return j.remove(ctx, t.GetId()) })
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
	t, err := j.Store.Change(ctx, id, records.Mark{}, func(c task.Change) { claimed = c.ClaimRemoval(time.Now()) })
	if err != nil || !claimed {
		return err
	}
	limited, cancel := context.WithTimeout(telemetry.Under(ctx, t.GetTraceparent()), time.Minute)
	defer cancel()
	_, refusal := j.Changes.Remove(limited, change.Call{Task: t, Report: func([]*commonv1.Activity) error { return nil }}, false)
	if refusal == nil {
		return nil
	}
	_, err = j.Store.Change(ctx, id, records.Once(fmt.Sprint(t.GetCurrentTurn(), "/retention")), func(c task.Change) {
		c.Note("The retention is over, but the task stays, and its removal is tried again each hour: " + apierr.Safe(refusal, nil).Message)
	})
	return err
}
