// Package store keeps tasks and their histories.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/control/database"
	"github.com/recoup/recoup/internal/control/records"
	"github.com/recoup/recoup/internal/model/apierr"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
)

//go:embed migrations
var files embed.FS

// Migrations is the schema, in SQL that SQLite and PostgreSQL both run.
var Migrations, _ = fs.Sub(files, "migrations")

// Active filters the tasks that have a turn under way.
var Active = records.Where("is_active = $1", true)

// WithJobs filters the tasks and the tombstones that have a job of any kind.
var WithJobs = records.Where("has_jobs = $1", true)

// WithNotices filters those that have something to tell their user.
var WithNotices = records.Where("has_notices = $1", true)

// Present filters the tasks that have not been removed, and Removed the tombstones.
var (
	Present = records.Where("is_removed = $1", false)
	Removed = records.Where("is_removed = $1", true)
)

// Overdue filters the tasks whose deadline has passed, and has yet to act.
func Overdue(now time.Time) records.Filter { return due("deadline", now) }

// Expired filters the tasks whose retention is over.
func Expired(now time.Time) records.Filter { return due("remove_at", now) }

// The subquery keeps a planner from walking all tasks by their age instead.
func due(column string, now time.Time) records.Filter {
	return records.Where("id IN (SELECT id FROM tasks WHERE "+column+" <= $1 LIMIT 100)", now.UnixMicro())
}

// Matching narrows a filter to the tasks that have all the labels, and any of the states if some are given.
func Matching(f records.Filter, labels map[string]string, states []pb.TaskState) records.Filter {
	for _, tag := range tags(labels) {
		f = f.And(records.Tagged(tag))
	}
	if len(states) == 0 {
		return f
	}
	var names []string
	for _, state := range states {
		names = append(names, enum.Name(state))
	}
	slices.Sort(names)
	return f.And(records.In("state", slices.Compact(names)))
}

func tags(labels map[string]string) (all []string) {
	for key, value := range labels {
		all = append(all, key+"="+value)
	}
	return all
}

func micros(at *timestamppb.Timestamp) sql.NullInt64 {
	return sql.NullInt64{Int64: at.AsTime().UnixMicro(), Valid: at != nil}
}

type storedTx = records.Tx[*pb.Task, *pb.TaskEvent]

// Store is the launch service's database.
type Store struct {
	*records.Store[*pb.Task, *pb.TaskEvent]
	wantsNotice func(taskID string) bool
}

// New returns a store on a migrated database. It keeps a notice on a task only if wantsNotice says so.
func New(db *database.DB, wantsNotice func(taskID string) bool) *Store {
	return &Store{wantsNotice: wantsNotice, Store: records.New(db, records.Schema[*pb.Task, *pb.TaskEvent]{
		Noun: "task", HasFeed: true,
		Derive: func(t *pb.Task) { t.Attention, t.BudgetWarning = task.Attention(t), task.BudgetWarning(t) },
		Tags:   func(t *pb.Task) []string { return tags(t.GetSpec().GetLabels()) },
		Columns: func(t *pb.Task) []records.Column {
			return []records.Column{
				{Name: "state", Value: enum.Name(t.GetState())},
				{Name: "is_active", Value: !task.AtRest(t)},
				{Name: "has_jobs", Value: len(t.GetJobs()) > 0},
				{Name: "has_notices", Value: len(t.GetNotices()) > 0},
				{Name: "is_removed", Value: t.GetRemoved()},
				{Name: "host", Value: t.GetSpec().GetHost()},
				{Name: "deadline", Value: micros(task.Deadline(t))},
				{Name: "remove_at", Value: micros(t.GetRemoveAt())},
			}
		},
		Stamp: func(e *pb.TaskEvent, sequence int64, at *timestamppb.Timestamp) {
			e.Sequence, e.OccurredAt = sequence, at
		},
	})}
}

// Find returns the one task whose id begins with a prefix that a person gave, or that has it as its branch. It passes over tombstones.
func (s *Store) Find(ctx context.Context, prefix string) (*pb.Task, error) {
	t, err := s.FindAmong(ctx, Present, prefix)
	if !apierr.Is(err, apierr.NotFound) {
		return t, err
	}
	if onBranch, err := s.findByBranch(ctx, prefix); onBranch != nil || err != nil {
		return onBranch, err
	}
	// Ignore the error: the first says enough.
	if gone, _ := s.FindAmong(ctx, Removed, prefix); task.IsRestorable(gone, time.Now()) {
		return nil, apierr.New(apierr.NotFound, "there is no task %s any more; `recoup task restore %[1]s` brings its work back", ids.Short(gone.GetId()))
	}
	return nil, err
}

// findByBranch returns nil if no task works on the branch.
func (s *Store) findByBranch(ctx context.Context, branch string) (*pb.Task, error) {
	all, err := s.All(ctx, Present)
	found := slices.DeleteFunc(all, func(t *pb.Task) bool { return !task.WorksOn(t, branch) })
	switch {
	case err != nil || len(found) == 0:
		return nil, err
	case len(found) > 1:
		return nil, apierr.New(apierr.AmbiguousID, "tasks %s and %s both have the branch %s; give an id", ids.Short(found[0].GetId()), ids.Short(found[1].GetId()), branch)
	}
	return found[0], nil
}

// FindEvenRemoved is Find, and then looks among the tombstones.
func (s *Store) FindEvenRemoved(ctx context.Context, prefix string) (*pb.Task, error) {
	t, err := s.Find(ctx, prefix)
	if apierr.Is(err, apierr.NotFound) {
		return s.FindAmong(ctx, Removed, prefix)
	}
	return t, err
}

// Add stores a new task as first leaves it. If the request has been seen,
// it returns that request's task instead.
func (s *Store) Add(ctx context.Context, requestID string, t *pb.Task, first func(task.Tx) error) (*pb.Task, error) {
	m := &move{change: first, wantsNotice: s.wantsNotice}
	err := m.count(s.Create(ctx, t.GetId(), requestID, t, m.make))
	if !errors.Is(err, records.ErrExists) {
		return t, err
	}
	found, findErr := s.All(ctx, records.Where("request_id = $1", requestID))
	if len(found) == 0 {
		return nil, errors.Join(err, findErr)
	}
	return found[0], nil
}

// Try moves a task, once for each mark, unless change refuses.
func (s *Store) Try(ctx context.Context, id string, mark records.Mark, change func(task.Tx) error) (*pb.Task, error) {
	m := &move{change: change, wantsNotice: s.wantsNotice}
	t, err := s.Update(ctx, id, mark, m.make)
	return t, m.count(err)
}

// Change is Try for a move that cannot be refused.
func (s *Store) Change(ctx context.Context, id string, mark records.Mark, change func(task.Tx)) (*pb.Task, error) {
	return s.Try(ctx, id, mark, func(tx task.Tx) error {
		change(tx)
		return nil
	})
}

// ChangeJob is Change on behalf of one of the task's jobs. For a job that has ended it changes nothing.
func (s *Store) ChangeJob(ctx context.Context, id string, jobID int64, mark records.Mark, change func(task.JobTx)) (*pb.Task, error) {
	return s.Change(ctx, id, mark, func(tx task.Tx) {
		if job := task.FindJob(tx.Task, jobID); job != nil {
			change(task.JobTx{Tx: tx, Job: job})
		}
	})
}

// Opening returns the event that began a turn: a prompt, or an action.
func (s *Store) Opening(ctx context.Context, id string, turn int64) (*pb.TaskEvent, error) {
	events, err := s.Events(ctx, id, turn-1, turn)
	if len(events) == 0 {
		return nil, errors.Join(err, fmt.Errorf("cannot read the prompt of turn %d", turn))
	}
	return events[0], nil
}
