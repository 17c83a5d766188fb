package database

import (
	"cmp"
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/base/retry"
	"github.com/recoup/recoup/internal/model/apierr"
)

const (
	maxConnections  = 10
	maxForWorkflows = 20
	// idleTransactionLimit frees the locks of a replica that was paused in mid-transaction.
	idleTransactionLimit = 3 * time.Second
)

//go:embed migrations
var replicaMigrations embed.FS

// Server is a service's place on a PostgreSQL server.
type Server struct {
	Schema string
	// Workflows is the connections of the workflow engine.
	Workflows *pgxpool.Pool

	config *pgx.ConnConfig
	lines  lines
	// heartbeat is one connection that nothing else uses. If other work could take it, the next beat
	// would open a new one, and so never find out that the old ones have fallen silent.
	heartbeat *sql.DB
	// control is for takeovers and notices, which must not queue behind a busy replica's work.
	control    *sql.DB
	open       context.Context
	background sync.WaitGroup
	// name marks this process's own notices.
	name      string
	announced chan string
}

func openPostgres(ctx context.Context, c Config) (*DB, error) {
	pool, err := pgxpool.ParseConfig(c.URL)
	// The library's error quotes the URL.
	if scheme, _, _ := strings.Cut(c.URL, "://"); err != nil || scheme != "postgres" && scheme != "postgresql" {
		return nil, errors.New("--db must be like postgres://USER:PASSWORD@HOST:PORT/DATABASE, with special characters %-encoded; leave it out for SQLite")
	}
	config := pool.ConnConfig
	s := &Server{Schema: "recoup_" + c.Service, config: config, name: ids.New(), announced: make(chan string, 10*maxAnnounced)}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 5*time.Second)
	config.DialFunc = s.lines.track(config.DialFunc)
	config.RuntimeParams["application_name"] = "recoup-" + c.Service
	config.RuntimeParams["idle_in_transaction_session_timeout"] = fmt.Sprint(idleTransactionLimit.Milliseconds())
	pool.ConnConfig, pool.MaxConns, pool.MaxConnIdleTime = config.Copy(), maxForWorkflows, 5*time.Minute
	if s.Workflows, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), pool); err != nil {
		return nil, err
	}
	config.RuntimeParams["search_path"] = s.Schema

	var stop context.CancelFunc
	s.open, stop = context.WithCancel(context.Background())
	s.heartbeat = stdlib.OpenDB(*config)
	s.heartbeat.SetMaxOpenConns(1)
	s.control = stdlib.OpenDB(*config)
	s.control.SetMaxIdleConns(3)
	db := &DB{DB: stdlib.OpenDB(*config), Server: s, release: func() error {
		stop()
		defer time.AfterFunc(time.Second, s.lines.hangUp).Stop()
		s.background.Wait()
		s.Workflows.Close()
		return errors.Join(s.heartbeat.Close(), s.control.Close())
	}}
	db.SetMaxOpenConns(maxConnections)
	db.SetMaxIdleConns(maxConnections)

	// In a cluster that starts as a whole, the database is often the last to answer.
	err = retry.Pauses{First: time.Second, Longest: time.Second}.Do(ctx, func() error {
		err := db.migrate(ctx, c.Migrations)
		if !apierr.Is(err, apierr.DatabaseDown) {
			return retry.Stop(err)
		}
		c.Log.WarnContext(ctx, "waiting for the database", "error", err)
		return err
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("PostgreSQL, schema %s: %w", s.Schema, err), db.Close())
	}
	return db, nil
}

func (db *DB) migrate(ctx context.Context, migrations fs.FS) (err error) {
	defer Explain(&err)
	own, _ := fs.Sub(replicaMigrations, "migrations")
	return db.Server.Exclusively(ctx, func() error {
		// IF NOT EXISTS would need the right to create, even where an operator has made the schema.
		var exists bool
		if err := db.QueryRowContext(ctx, "SELECT current_schema() IS NOT NULL").Scan(&exists); err != nil {
			return err
		} else if !exists {
			if _, err := db.ExecContext(ctx, "CREATE SCHEMA "+db.Server.Schema); err != nil {
				return err
			}
		}
		if err := migrate(ctx, db.DB, goose.DialectPostgres, goose.DefaultTablename, migrations); err != nil {
			return err
		}
		return migrate(ctx, db.DB, goose.DialectPostgres, "replicas_version", own)
	})
}

// Exclusively runs work in one replica of the service at a time.
func (s *Server) Exclusively(ctx context.Context, work func() error) error {
	conn, err := pgx.ConnectConfig(ctx, s.config)
	if err != nil {
		return err
	}
	defer conn.Close(context.WithoutCancel(ctx))
	// It asks again and again, because CREATE INDEX CONCURRENTLY in the holder's
	// work would wait for a statement that waits for the lock.
	err = retry.Pauses{First: 50 * time.Millisecond, Longest: 200 * time.Millisecond}.Do(ctx, func() error {
		var locked bool
		if err := conn.QueryRow(ctx, "SELECT pg_try_advisory_lock(hashtext($1))", s.Schema).Scan(&locked); err != nil || locked {
			return retry.Stop(err)
		}
		return errors.New("another replica holds the lock for migrations")
	})
	if err != nil {
		return err
	}
	return work()
}

// Briefly runs work unless another replica is in Briefly too. The lock lasts no
// longer than idleTransactionLimit, so a replica that is paused cannot keep it.
func (s *Server) Briefly(ctx context.Context, work func() error) error {
	tx, err := s.control.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It has written nothing.
	var locked bool
	if err := tx.QueryRowContext(ctx, "SELECT pg_try_advisory_xact_lock(hashtext($1), 0)", s.Schema).Scan(&locked); !locked {
		return err
	}
	return work()
}
