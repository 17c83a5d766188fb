// Package databases runs a test on each database that Recoup's SQL is written for.
package databases

import (
	"io/fs"
	"log/slog"
	"testing"

	"github.com/recoup/recoup/internal/control/database"
	"github.com/recoup/recoup/internal/testenv"
)

// Runner is a test or a benchmark.
type Runner[T any] interface {
	testing.TB
	Run(string, func(T)) bool
}

// Each runs a test with an empty SQLite database, and with one on a real PostgreSQL server.
func Each[T Runner[T]](t T, migrations fs.FS, test func(T, database.Config)) {
	config := func(url, dir string) database.Config {
		return database.Config{Service: "test", URL: url, Dir: dir, Migrations: migrations, Log: slog.New(slog.DiscardHandler)}
	}
	t.Run("sqlite", func(t T) { test(t, config("", t.TempDir())) })
	t.Run("postgres", func(t T) { test(t, config(StartPostgres(t).URL, "")) })
}

// Open opens a database until the test ends.
func Open(t testing.TB, config database.Config) *database.DB {
	t.Helper()
	db := testenv.Must(database.Open(t.Context(), config))(t)
	t.Cleanup(func() { db.Close() })
	return db
}
