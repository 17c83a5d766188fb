package database

import (
	"errors"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/recoup/recoup/internal/statedir"
	"github.com/recoup/recoup/internal/testenv"
)

func TestOpenRefusesASecondOwnerAndALaterSchema(t *testing.T) {
	older := fstest.MapFS{"00001_a.sql": {Data: []byte("-- +goose Up\nCREATE TABLE a (n BIGINT);")}}
	later := fstest.MapFS{"00001_a.sql": older["00001_a.sql"], "00002_b.sql": {Data: []byte("-- +goose Up\nCREATE TABLE b (n BIGINT);")}}
	dir := t.TempDir()
	db := testenv.Must(OpenSQLite(t.Context(), dir, later))(t)
	if _, err := OpenSQLite(t.Context(), dir, later); !errors.Is(err, statedir.ErrLocked) {
		t.Errorf("a second owner got %v", err)
	}
	db.Close()
	if _, err := OpenSQLite(t.Context(), dir, older); err == nil || !strings.Contains(err.Error(), "upgrade recoup") {
		t.Errorf("an older binary got %v", err)
	}
}
