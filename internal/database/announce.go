package database

import (
	"context"
	"database/sql"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/recoup/recoup/internal/fence"
)

// Announce has every replica told of a change to a record when tx commits.
//
// It refuses a change for work that another replica may have taken over. The
// lock on the replica's row holds any such takeover back until tx has ended.
func (db *DB) Announce(ctx context.Context, tx *sql.Tx, id string) error {
	if db.Server == nil {
		return nil
	}
	replica := fence.From(ctx).Replica
	if replica == "" {
		_, err := tx.ExecContext(ctx, "SELECT pg_notify($1, $2)", db.Server.Schema, id)
		return err
	}
	return whileAlive(tx.QueryRowContext(ctx, "SELECT pg_notify($1, $2) FROM replicas WHERE id = $3 FOR KEY SHARE", db.Server.Schema, id, replica).Scan(new(string)))
}

// Listen passes on what is announced, until the database is closed. What is
// announced while it has no connection is lost.
func (db *DB) Listen(changed func(id string)) {
	s := db.Server
	if s == nil {
		return
	}
	s.listeners.Go(func() {
		for s.open.Err() == nil {
			s.listen(changed)
			select {
			case <-time.After(time.Second):
			case <-s.open.Done():
			}
		}
	})
}

// listen reports no error: the heartbeat meets the same one.
func (s *Server) listen(changed func(id string)) {
	conn, err := pgx.ConnectConfig(s.open, s.config)
	if err != nil {
		return
	}
	defer conn.Close(s.open)
	if _, err := conn.Exec(s.open, "LISTEN "+s.Schema); err != nil {
		return
	}
	for {
		n, err := conn.WaitForNotification(s.open)
		if err != nil {
			return
		}
		changed(n.Payload)
	}
}
