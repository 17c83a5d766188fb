package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // The driver.

	"github.com/recoup/recoup/internal/server/statedir"
)

func openSQLite(ctx context.Context, c Config) (*DB, error) {
	// A second process on the same file would take over this one's live workflows.
	lock, err := statedir.Lock(c.Dir)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(c.Dir, "state.db")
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
	db := &DB{DB: handle, release: lock.Close}
	if err := migrate(ctx, handle, goose.DialectSQLite3, goose.DefaultTablename, c.Migrations); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return db, nil
}
