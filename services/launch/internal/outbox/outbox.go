// Package outbox tells a user what has happened to their tasks. A notice is stored on
// its task with the change that it is about, and taken off just before it is told, so
// a restart neither forgets one that waits nor repeats one.
package outbox

import (
	"context"
	"errors"
	"sync"

	"github.com/recoup/recoup/internal/control/records"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/server/service"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	"github.com/recoup/recoup/services/launch/internal/store"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// Outbox passes notices to a notifier.
type Outbox struct {
	// notifier is nil on a server that has no user of its own.
	notifier service.Notifier

	mu sync.Mutex
	// watchers counts who follows each task.
	watchers map[string]int
}

// New returns an outbox. With a nil notifier it wants no notice.
func New(notifier service.Notifier) *Outbox {
	return &Outbox{notifier: notifier, watchers: map[string]int{}}
}

// Watching records that somebody follows a task, until stop is called.
func (o *Outbox) Watching(taskID string) (stop func()) {
	o.count(taskID, 1)
	return func() { o.count(taskID, -1) }
}

func (o *Outbox) count(taskID string, change int) int {
	o.mu.Lock()
	defer o.mu.Unlock()
	n := o.watchers[taskID] + change
	if n == 0 {
		delete(o.watchers, taskID)
	} else {
		o.watchers[taskID] = n
	}
	return n
}

// Wants reports whether a notice about a task would be told.
func (o *Outbox) Wants(taskID string) bool {
	return o.notifier != nil && o.notifier.Wants(o.count(taskID, 0) > 0)
}

// Deliver tells every notice that waits.
func (o *Outbox) Deliver(ctx context.Context, tasks *store.Store) error {
	waiting, err := tasks.All(ctx, store.WithNotices)
	for _, t := range waiting {
		for range t.GetNotices() {
			err = errors.Join(err, o.deliverOne(ctx, tasks, t.GetId()))
		}
	}
	return err
}

func (o *Outbox) deliverOne(ctx context.Context, tasks *store.Store, id string) error {
	var notice *pb.Notice
	t, err := tasks.Change(ctx, id, records.Mark{}, func(tx task.Tx) { notice = tx.TakeNotice() })
	if err != nil || notice == nil {
		return err
	}
	// It is off the task, so a daemon that is stopping must still tell it.
	ctx = context.WithoutCancel(ctx)
	failure := o.notifier.Tell(ctx, t, notice)
	if failure == nil {
		return nil
	}
	_, err = tasks.Change(ctx, id, records.Mark{}, func(tx task.Tx) {
		tx.Task.NotifyProblem = apierr.Safe(failure, nil).Message
		tx.Note("Warning: you were not notified: " + tx.Task.GetNotifyProblem())
	})
	return errors.Join(failure, err)
}
