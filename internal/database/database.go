// Package database opens a service's own database and migrates it.
package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // The driver.

	"github.com/recoup/recoup/internal/statedir"
)

// DB is a migrated database that this process alone has open.
type DB struct {
	*sql.DB
	lock *flock.Flock
}

// OpenSQLite opens the database in dir, and brings it up to date.
func OpenSQLite(ctx context.Context, dir string, migrations fs.FS) (*DB, error) {
	// A second process on the same file would take over this one's live workflows.
	lock, err := statedir.Lock(dir)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, "state.db")
	dsn := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: url.Values{
		"_pragma": {"busy_timeout(30000)", "journal_mode(WAL)", "synchronous(FULL)", "foreign_keys(ON)"},
		// A transaction that began as a reader cannot wait for the write lock.
		"_txlock": {"immediate"},
	}.Encode()}
	handle, err := sql.Open("sqlite", dsn.String())
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	// SQLite has one writer. Queueing for one connection is fair and quick, where
	// its own busy handler sleeps.
	handle.SetMaxOpenConns(1)
	db := &DB{DB: handle, lock: lock}
	if err := Migrate(ctx, handle, goose.DialectSQLite3, migrations); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return db, nil
}

// Migrate applies the migrations that a database lacks. It refuses a schema
// that a later Recoup made.
func Migrate(ctx context.Context, db *sql.DB, dialect goose.Dialect, migrations fs.FS) error {
	provider, err := goose.NewProvider(dialect, db, migrations, goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	current, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if current > known {
		return fmt.Errorf("the schema has version %d and this recoup knows up to %d; upgrade recoup", current, known)
	}
	_, err = provider.Up(ctx)
	return err
}

// Close closes the database and gives up the claim on it.
func (db *DB) Close() error { return errors.Join(db.DB.Close(), db.lock.Close()) }
