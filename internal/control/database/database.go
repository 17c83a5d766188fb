// Package database opens a service's own database and migrates it: a SQLite file
// for one process, or a schema on a PostgreSQL server for any number of replicas.
package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"

	"github.com/pressly/goose/v3"
)

// Config says where a service's database is.
type Config struct {
	Service string
	// URL is that of a PostgreSQL server. Without one, the database is a file in Dir.
	URL, Dir   string
	Migrations fs.FS
	Log        *slog.Logger
}

// DB is a migrated database.
type DB struct {
	*sql.DB
	// Server is nil for SQLite.
	Server  *Server
	release func() error
}

// Open opens a database and brings it up to date.
func Open(ctx context.Context, c Config) (*DB, error) {
	if c.URL == "" {
		return openSQLite(ctx, c)
	}
	return openPostgres(ctx, c)
}

// Close closes the database and gives up any claim on it.
func (db *DB) Close() error { return errors.Join(db.DB.Close(), db.release()) }

// ForUpdate ends a SELECT that must lock its rows. On SQLite a transaction has locked all.
func (db *DB) ForUpdate() string {
	if db.Server == nil {
		return ""
	}
	return " FOR NO KEY UPDATE"
}

// migrate applies the migrations that a database lacks. It refuses a schema that
// a later Recoup made.
func migrate(ctx context.Context, db *sql.DB, dialect goose.Dialect, versions string, migrations fs.FS) error {
	provider, err := goose.NewProvider(dialect, db, migrations, goose.WithDisableGlobalRegistry(true), goose.WithTableName(versions))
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
