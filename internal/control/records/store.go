// Package records stores protobuf records, each with an append-only log of
// events, in SQL that SQLite and PostgreSQL both run. A record and its events
// change in one transaction, so a watcher never sees one without the other.
package records

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/base/failpoint"
	"github.com/recoup/recoup/internal/base/notify"
	"github.com/recoup/recoup/internal/control/database"
	"github.com/recoup/recoup/internal/model/apierr"
)

// ErrExists means that a unique column of a new record is taken.
var ErrExists = errors.New("the record exists")

// Schema describes a kind of record. For the noun "task", the service's
// migrations make the tables tasks, task_events and task_marks.
type Schema[R, E proto.Message] struct {
	Noun string
	// Columns are the parts of a record that queries need.
	Columns func(R) []Column
	// Stamp gives an event its place in the log.
	Stamp func(event E, sequence int64, at *timestamppb.Timestamp)
	// Derive, if set, fills in the fields that follow from the others. It runs on each record
	// that is read or changed, so one that an earlier release stored has them too.
	Derive func(R)
	// Tags, if set, are stored in NOUN_tags when a record is made, for Tagged.
	Tags func(R) []string
	// HasFeed numbers the events of all records in one order, for Feed. It takes
	// the table NOUN_feed, and a column position among the events.
	HasFeed bool
}

// Column is a name and a comparable value for database/sql.
type Column struct {
	Name  string
	Value any
}

// Store holds records of type R with events of type E.
type Store[R, E proto.Message] struct {
	db     *database.DB
	schema Schema[R, E]
	recent recent[R]
	// Records share signals; a needless wake-up is cheap.
	signals   [slots]notify.Signal
	anyRecord notify.Signal
}

// New returns a store on a migrated database.
func New[R, E proto.Message](db *database.DB, schema Schema[R, E]) *Store[R, E] {
	s := &Store[R, E]{db: db, schema: schema}
	db.Listen(s.changed)
	return s
}

// Tx is a record that is being changed.
type Tx[R, E proto.Message] struct {
	Record R

	last   int64
	events []E
}

// Append adds an event, and returns its sequence number.
func (tx *Tx[R, E]) Append(event E) int64 {
	tx.events = append(tx.events, event)
	return tx.last + int64(len(tx.events))
}

// A Mark makes a change happen once: the change is skipped if the record has
// had one under this name at this position or a later one. The zero Mark never skips.
type Mark struct {
	Name     string
	Position int64
}

// Once is the mark of a change that has no position.
func Once(name string) Mark { return Mark{name, 1} }

// Request is the mark of a caller's request_id, which may be empty.
func Request(id string) Mark {
	if id == "" {
		return Mark{}
	}
	return Once("request/" + id)
}

// Create stores a new record, as first leaves it. requestID may be empty.
func (s *Store[R, E]) Create(ctx context.Context, id, requestID string, record R, first func(*Tx[R, E]) error) error {
	tx := &Tx[R, E]{Record: record}
	if err := first(tx); err != nil {
		return err
	}
	names, values, err := s.row(id, tx, nil)
	if err != nil {
		return err
	}
	names = append(names, "id", "request_id", "created_at")
	values = append(values, id, sql.NullString{String: requestID, Valid: requestID != ""}, time.Now().UnixMicro())
	return s.transact(ctx, id, "create", func(db *database.Tx) error {
		db.Query(func(row database.Row) error { return row.Scan(&id) },
			s.sql("INSERT INTO NOUNs ("+strings.Join(names, ", ")+") VALUES ("+placeholders(len(names))+") ON CONFLICT DO NOTHING RETURNING id"), values...)
		if err := db.Flush(); errors.Is(err, sql.ErrNoRows) {
			return ErrExists
		} else if err != nil {
			return err
		}
		if s.schema.Tags != nil {
			for _, tag := range s.schema.Tags(record) {
				db.Exec(s.sql("INSERT INTO NOUN_tags (NOUN_id, tag) VALUES ($1, $2)"), id, tag)
			}
		}
		return s.appendEvents(db, id, tx)
	})
}

// Update changes a record, unless its mark says that this has been done, and
// returns the record as it then is. change must not use the store.
func (s *Store[R, E]) Update(ctx context.Context, id string, mark Mark, change func(*Tx[R, E]) error) (R, error) {
	tx := &Tx[R, E]{}
	err := s.transact(ctx, id, mark.Name, func(db *database.Tx) error {
		if isNew, err := s.lock(db, id, mark, tx); err != nil || !isNew {
			return err
		}
		before := s.schema.Columns(tx.Record)
		if err := change(tx); err != nil {
			return err
		}
		names, values, err := s.row(id, tx, before)
		if err != nil {
			return err
		}
		db.Exec(s.sql(fmt.Sprintf("UPDATE NOUNs SET (%s) = (%s) WHERE id = $%d", strings.Join(names, ", "), placeholders(len(names)), len(names)+1)), append(values, id)...)
		return s.appendEvents(db, id, tx)
	})
	return tx.Record, err
}

// lock reads the record into tx, sets the mark, and reports whether that was new.
func (s *Store[R, E]) lock(db *database.Tx, id string, mark Mark, tx *Tx[R, E]) (isNew bool, err error) {
	db.Query(func(row database.Row) (err error) {
		tx.Record, tx.last, err = s.scan(id, row)
		return err
	}, s.sql("SELECT record, event_count FROM NOUNs WHERE id = $1"+s.db.ForUpdate()), id)
	if isNew = mark.Name == ""; !isNew {
		db.Query(func(row database.Row) error {
			if err := row.Scan(&isNew); !errors.Is(err, sql.ErrNoRows) {
				return err
			}
			return nil
		}, s.sql(`INSERT INTO NOUN_marks (NOUN_id, name, reached) VALUES ($1, $2, $3)
			ON CONFLICT (NOUN_id, name) DO UPDATE SET reached = excluded.reached WHERE NOUN_marks.reached < excluded.reached RETURNING TRUE`), id, mark.Name, mark.Position)
	}
	err = db.Flush()
	return isNew, err
}

// Delete removes a record with its events. One that is not there is no error.
func (s *Store[R, E]) Delete(ctx context.Context, id string) error {
	return s.transact(ctx, id, "delete", func(db *database.Tx) error {
		db.Exec(s.sql("DELETE FROM NOUNs WHERE id = $1"), id)
		return nil
	})
}

// DeleteHistory removes a record's events and marks, and frees its request id. The record
// stays, and its next event follows on from the last.
func (s *Store[R, E]) DeleteHistory(ctx context.Context, id string) error {
	return s.transact(ctx, id, "delete-history", func(db *database.Tx) error {
		db.Exec(s.sql("UPDATE NOUNs SET request_id = NULL WHERE id = $1"), id)
		db.Exec(s.sql("DELETE FROM NOUN_events WHERE NOUN_id = $1"), id)
		db.Exec(s.sql("DELETE FROM NOUN_marks WHERE NOUN_id = $1"), id)
		return nil
	})
}

func (s *Store[R, E]) transact(ctx context.Context, id, what string, do func(*database.Tx) error) error {
	defer failpoint.Around("store", s.schema.Noun, what)()
	err := s.db.Transact(ctx, do)
	if err == nil {
		s.changed(id)
		s.db.Announce(id)
	}
	return err
}

func (s *Store[R, E]) changed(id string) {
	s.signal(id).Notify()
	s.anyRecord.Notify()
}

// row leaves out the columns that are as before, whose indexes SQLite would write again.
func (s *Store[R, E]) row(id string, tx *Tx[R, E], before []Column) (names []string, values []any, err error) {
	s.derive(tx.Record)
	text, err := s.recent.encode(id, tx.Record)
	names, values = []string{"record", "event_count"}, []any{text, tx.last + int64(len(tx.events))}
	for _, c := range s.schema.Columns(tx.Record) {
		if !slices.Contains(before, c) {
			names, values = append(names, c.Name), append(values, c.Value)
		}
	}
	return names, values, err
}

func (s *Store[R, E]) appendEvents(db *database.Tx, id string, tx *Tx[R, E]) error {
	if s.schema.HasFeed && len(tx.events) > 0 {
		// The counter's row stays locked until the commit, so positions become visible in
		// order. With a sequence, a reader could pass one whose transaction is still open.
		db.Exec(s.sql("UPDATE NOUN_feed SET position = position + $1"), len(tx.events))
	}
	for i, event := range tx.events {
		sequence := tx.last + int64(i) + 1
		s.schema.Stamp(event, sequence, timestamppb.Now())
		text, err := encode(event)
		if err != nil {
			return err
		}
		if s.schema.HasFeed {
			db.Exec(s.sql("INSERT INTO NOUN_events (NOUN_id, sequence, event, position) VALUES ($1, $2, $3, (SELECT position - $4 FROM NOUN_feed))"), id, sequence, text, len(tx.events)-1-i)
		} else {
			db.Exec(s.sql("INSERT INTO NOUN_events (NOUN_id, sequence, event) VALUES ($1, $2, $3)"), id, sequence, text)
		}
	}
	return nil
}

func (s *Store[R, E]) scan(id string, row database.Row) (record R, last int64, err error) {
	defer database.Explain(&err)
	var text string
	if err := row.Scan(&text, &last); errors.Is(err, sql.ErrNoRows) {
		return record, 0, s.notFound(id)
	} else if err != nil {
		return record, 0, err
	}
	if record, err = s.recent.decode(id, text); err != nil {
		return record, 0, err
	}
	s.derive(record)
	return record, last, nil
}

func (s *Store[R, E]) derive(record R) {
	if s.schema.Derive != nil {
		s.schema.Derive(record)
	}
}

func (s *Store[R, E]) notFound(id string) error {
	return apierr.New(apierr.NotFound, "there is no %s %q; list the %[1]ss to see their ids", s.schema.Noun, id)
}

func (s *Store[R, E]) sql(query string) string {
	return strings.ReplaceAll(query, "NOUN", s.schema.Noun)
}

func (s *Store[R, E]) signal(id string) *notify.Signal {
	return &s.signals[slot(id)]
}

func placeholders(n int) string {
	marks := make([]string, n)
	for i := range marks {
		marks[i] = fmt.Sprintf("$%d", i+1)
	}
	return strings.Join(marks, ", ")
}
