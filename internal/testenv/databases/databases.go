// Package databases runs a test on each database that Recoup's SQL is written for.
package databases

import (
	"database/sql"
	"io/fs"
	"testing"

	"github.com/pressly/goose/v3"

	"github.com/recoup/recoup/internal/database"
)

// Each runs a test on SQLite and on a real PostgreSQL server, both freshly migrated.
func Each(t *testing.T, migrations fs.FS, test func(*testing.T, *sql.DB)) {
	t.Run("sqlite", func(t *testing.T) {
		db, err := database.OpenSQLite(t.Context(), t.TempDir(), migrations)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { db.Close() })
		test(t, db.DB)
	})
	t.Run("postgres", func(t *testing.T) {
		db := startPostgres(t)
		if err := database.Migrate(t.Context(), db, goose.DialectPostgres, migrations); err != nil {
			t.Fatal(err)
		}
		test(t, db)
	})
}
