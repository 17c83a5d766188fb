package database

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/recoup/recoup/internal/model/apierr"
)

// All times here are the database's, so the replicas' clocks play no part.

// Join lists a replica as alive.
func (s *Server) Join(ctx context.Context, replica string) error {
	_, err := s.heartbeat.ExecContext(ctx, "INSERT INTO replicas (id, heartbeat_at) VALUES ($1, now())", replica)
	return err
}

// Beat says that a replica is still alive, and returns when. One that has been removed is
// Fenced. If ctx's deadline passes with no answer, every connection to the server is given up.
func (s *Server) Beat(ctx context.Context, replica string) (at time.Time, err error) {
	err = s.heartbeat.QueryRowContext(ctx, "UPDATE replicas SET heartbeat_at = now() WHERE id = $1 RETURNING heartbeat_at", replica).Scan(&at)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		s.lines.hangUp()
	}
	return at, whileAlive(err)
}

// Leave lets the others take a replica's work over at once.
func (s *Server) Leave(ctx context.Context, replica string) error {
	_, err := s.control.ExecContext(ctx, "DELETE FROM replicas WHERE id = $1", replica)
	return err
}

// RemoveSilent removes the replicas that have not beaten since a time, and counts them.
func (s *Server) RemoveSilent(ctx context.Context, since time.Time) (int64, error) {
	result, err := s.control.ExecContext(ctx,
		"DELETE FROM replicas WHERE id IN (SELECT id FROM replicas WHERE heartbeat_at < $1 FOR UPDATE SKIP LOCKED)", since)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// Alive returns the set of replicas that are listed.
func (s *Server) Alive(ctx context.Context) (map[string]bool, error) {
	rows, err := s.control.QueryContext(ctx, "SELECT id FROM replicas")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	alive := map[string]bool{}
	for rows.Next() {
		var id string
		if err := rows.Scan(&id); err != nil {
			return nil, err
		}
		alive[id] = true
	}
	return alive, rows.Err()
}

// Epoch draws the next epoch for a replica that is alive. Work is taken only from
// one that is not, so its next owner always draws a later epoch.
func (db *DB) Epoch(ctx context.Context, replica string) (epoch int64, err error) {
	err = db.QueryRowContext(ctx, "WITH me AS (SELECT FROM replicas WHERE id = $1 FOR KEY SHARE) SELECT nextval('epochs') FROM me", replica).Scan(&epoch)
	return epoch, whileAlive(err)
}

func whileAlive(err error) error {
	if errors.Is(err, sql.ErrNoRows) {
		return apierr.New(apierr.Fenced, "this replica was taken for dead, and another has its work; call again")
	}
	return err
}
