// Package store keeps tasks and their histories.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/enum"
	"github.com/recoup/recoup/internal/records"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
)

//go:embed migrations
var files embed.FS

// Migrations is the schema, in SQL that SQLite and PostgreSQL both run.
var Migrations, _ = fs.Sub(files, "migrations")

// Active filters the tasks that have a turn under way.
var Active = records.Where("is_active = $1", true)

type tx = records.Tx[*pb.Task, *pb.TaskEvent]

// Store is the launch service's database.
type Store struct {
	*records.Store[*pb.Task, *pb.TaskEvent]
}

// New returns a store on a migrated database.
func New(db *sql.DB) *Store {
	return &Store{records.New(db, records.Schema[*pb.Task, *pb.TaskEvent]{
		Noun: "task",
		Columns: func(t *pb.Task) []records.Column {
			return []records.Column{{Name: "state", Value: enum.Name(t.GetState())}, {Name: "is_active", Value: !task.AtRest(t)}}
		},
		Stamp: func(e *pb.TaskEvent, sequence int64, at *timestamppb.Timestamp) {
			e.Sequence, e.OccurredAt = sequence, at
		},
	})}
}

// Add stores a new task as first leaves it. If the request has been seen,
// it returns that request's task instead.
func (s *Store) Add(ctx context.Context, requestID string, t *pb.Task, first func(task.Change) error) (*pb.Task, error) {
	err := s.Create(ctx, t.GetId(), requestID, t, func(tx *tx) error { return first(task.Change{Task: t, Append: tx.Append}) })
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
func (s *Store) Try(ctx context.Context, id string, mark records.Mark, change func(task.Change) error) (*pb.Task, error) {
	return s.Update(ctx, id, mark, func(tx *tx) error { return change(task.Change{Task: tx.Record, Append: tx.Append}) })
}

// Change is Try for a move that cannot be refused.
func (s *Store) Change(ctx context.Context, id string, mark records.Mark, change func(task.Change)) (*pb.Task, error) {
	return s.Try(ctx, id, mark, func(c task.Change) error {
		change(c)
		return nil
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
