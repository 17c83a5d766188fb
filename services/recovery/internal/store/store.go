// Package store keeps runs and their ledgers.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"io/fs"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/control/database"
	"github.com/recoup/recoup/internal/control/records"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/usage"
	"github.com/recoup/recoup/internal/server/metrics"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
	"github.com/recoup/recoup/services/recovery/internal/run"
)

//go:embed migrations
var files embed.FS

// Migrations is the schema, in SQL that SQLite and PostgreSQL both run.
var Migrations, _ = fs.Sub(files, "migrations")

type storedTx = records.Tx[*pb.Run, *pb.RunEvent]

// Store is the recovery service's database.
type Store struct {
	*records.Store[*pb.Run, *pb.RunEvent]
}

// New returns a store on a migrated database.
func New(db *database.DB) *Store {
	return &Store{records.New(db, records.Schema[*pb.Run, *pb.RunEvent]{
		Noun:   "run",
		Derive: func(r *pb.Run) { r.Attention = run.Attention(r) },
		Columns: func(r *pb.Run) []records.Column {
			return []records.Column{
				{Name: "task_id", Value: r.GetTaskId()},
				{Name: "state", Value: enum.Name(r.GetState())},
				{Name: "is_open", Value: run.IsOpen(r)},
				{Name: "has_work", Value: run.HasWork(r)},
				{Name: "open_key", Value: sql.NullString{String: openKey(r), Valid: run.IsOpen(r)}},
			}
		},
		Stamp: func(e *pb.RunEvent, sequence int64, at *timestamppb.Timestamp) {
			e.Sequence, e.OccurredAt = sequence, at
		},
	})}
}

func openKey(r *pb.Run) string { return r.GetTaskId() + "/" + r.GetFailure().GetFingerprint() }

// Add stores a new run. If the request has been seen, or a run for the same
// failure is open, it returns that run instead, and says which was the case.
func (s *Store) Add(ctx context.Context, requestID string, r *pb.Run) (_ *pb.Run, anothers bool, _ error) {
	r.NextAction = run.NextAction(r)
	err := s.Create(ctx, r.GetAttemptId(), requestID, r, func(*storedTx) error { return nil })
	if !errors.Is(err, records.ErrExists) {
		return r, false, err
	}
	for i, filter := range []records.Filter{records.Where("request_id = $1", requestID), records.Where("open_key = $1", openKey(r))} {
		if found, err := s.All(ctx, filter); err != nil {
			return nil, false, err
		} else if len(found) > 0 {
			return found[0], i > 0, nil
		}
	}
	return nil, false, apierr.New(apierr.Unavailable, "a run for this failure has just ended; try again")
}

// Change moves a run and writes its ledger, once for each mark.
func (s *Store) Change(ctx context.Context, id string, mark records.Mark, change func(*run.Tx)) (*pb.Run, error) {
	var ended bool
	var activities []*commonv1.Activity
	r, err := s.Update(ctx, id, mark, func(stored *storedTx) error {
		tx, wasOpen := &run.Tx{Run: stored.Record}, run.IsOpen(stored.Record)
		change(tx)
		ended = wasOpen && !run.IsOpen(stored.Record)
		activities = tx.Activities
		for _, a := range activities {
			stored.Append(&pb.RunEvent{Kind: &pb.RunEvent_Activity{Activity: a}})
		}
		for _, entry := range tx.Entries {
			stored.Append(&pb.RunEvent{Kind: &pb.RunEvent_Entry{Entry: entry}})
		}
		stored.Record.NextAction = run.NextAction(stored.Record)
		return tx.Err
	})
	if err != nil {
		return r, err
	}
	if ended {
		metrics.RunEnded(r.GetEnding().GetOutcome())
	}
	for _, a := range activities {
		if heal := a.GetHeal(); heal != nil {
			metrics.Healed(heal.GetKind())
		}
	}
	return r, nil
}

// AddProgress appends an operation's activity, under the operation's name.
func (s *Store) AddProgress(ctx context.Context, id, operation string, p *hostv1.Progress) error {
	_, err := s.Update(ctx, id, records.Mark{Name: operation, Position: p.GetCursor()}, func(stored *storedTx) error {
		for _, a := range p.GetActivities() {
			stored.Append(&pb.RunEvent{Kind: &pb.RunEvent_Activity{Activity: a}})
			stored.Record.Usage = usage.Sum(stored.Record.GetUsage(), a.GetUsage())
		}
		return nil
	})
	return err
}

// WithWork filters the runs that are open, or still owe their host a rollback or a thaw.
var WithWork = records.Where("has_work = $1", true)

// Runs filters the open or the finished runs, of one task or of all.
func Runs(open bool, taskID string) records.Filter {
	if taskID == "" {
		return records.Where("is_open = $1", open)
	}
	return records.Where("is_open = $1 AND task_id = $2", open, taskID)
}
