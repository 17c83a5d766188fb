package databases

import (
	"database/sql"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
)

func startPostgres(t testing.TB) *sql.DB {
	testenv.Missing(t, "PostgreSQL on a Unix socket")
	return nil
}
