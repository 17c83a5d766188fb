package database

import (
	"context"
	"database/sql"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/recoup/recoup/internal/server/fence"
)

// Row is the first row of a statement's result. With none, Scan gives sql.ErrNoRows.
type Row interface{ Scan(...any) error }

// Tx is a transaction whose statements are queued, so that those up to each Flush
// take one trip to a server.
type Tx struct {
	queue []statement
	send  func([]statement) error
}

type statement struct {
	query string
	args  []any
	// read is nil for a statement that has no result.
	read func(Row) error
}

// Exec queues a statement.
func (tx *Tx) Exec(query string, args ...any) { tx.Query(nil, query, args...) }

// Query queues a statement whose row goes to read.
func (tx *Tx) Query(read func(Row) error, query string, args ...any) {
	tx.queue = append(tx.queue, statement{query, args, read})
}

// Flush runs what is queued.
func (tx *Tx) Flush() error {
	queue := tx.queue
	tx.queue = nil
	return tx.send(queue)
}

// Transact commits what work queues, unless it fails. It refuses work that another replica may have taken over.
func (db *DB) Transact(ctx context.Context, work func(*Tx) error) (err error) {
	defer Explain(&err)
	if db.Server == nil {
		return db.transactOnSQLite(ctx, work)
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Raw(func(raw any) error { return transactOnPostgres(ctx, raw.(*stdlib.Conn).Conn(), work) })
}

func (db *DB) transactOnSQLite(ctx context.Context, work func(*Tx) error) error {
	open, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer open.Rollback() //nolint:errcheck // It fails after a commit, and else the first error matters.
	tx := &Tx{send: func(queue []statement) error { return runEach(ctx, open, queue) }}
	if err := work(tx); err != nil {
		return err
	}
	if err := tx.Flush(); err != nil {
		return err
	}
	return open.Commit()
}

func runEach(ctx context.Context, open *sql.Tx, queue []statement) (err error) {
	for _, s := range queue {
		if s.read == nil {
			_, err = open.ExecContext(ctx, s.query, s.args...)
		} else {
			err = s.read(open.QueryRowContext(ctx, s.query, s.args...))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func transactOnPostgres(ctx context.Context, conn *pgx.Conn, work func(*Tx) error) (err error) {
	tx := &Tx{send: func(queue []statement) error {
		var batch pgx.Batch
		for _, s := range queue {
			if queued := batch.Queue(s.query, s.args...); s.read != nil {
				queued.QueryRow(func(row pgx.Row) error { return s.read(row) })
			}
		}
		return conn.SendBatch(ctx, &batch).Close()
	}}
	tx.Exec("BEGIN")
	// The lock on the replica's row holds any takeover back until the commit.
	if replica := fence.From(ctx).Replica; replica != "" {
		tx.Query(func(row Row) error { return whileAlive(row.Scan(&replica)) }, "SELECT id FROM replicas WHERE id = $1 FOR KEY SHARE", replica)
	}
	// A refusal must be seen before the commit is sent.
	if err = work(tx); err == nil && slices.ContainsFunc(tx.queue, func(s statement) bool { return s.read != nil }) {
		err = tx.Flush()
	}
	if err == nil {
		tx.Exec("COMMIT")
		err = tx.Flush()
	}
	if err != nil && conn.PgConn().TxStatus() != 'I' {
		if _, rollbackErr := conn.Exec(ctx, "ROLLBACK"); rollbackErr != nil {
			return errors.Join(err, conn.Close(ctx))
		}
	}
	return err
}
