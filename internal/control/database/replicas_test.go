package database_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/recoup/recoup/internal/control/database"
	"github.com/recoup/recoup/internal/testenv"
	"github.com/recoup/recoup/internal/testenv/databases"
)

func TestABeatNoticesASilenceThatOtherWorkMetFirst(t *testing.T) {
	var latest, lastSilent, swallowed atomic.Int64
	url := databases.StartPostgres(t).Behind(func(conn int, _ []byte) databases.Fate {
		latest.Store(max(latest.Load(), int64(conn)))
		if int64(conn) > lastSilent.Load() {
			return databases.Delivered
		}
		swallowed.Add(1)
		return databases.Swallowed
	})
	db := testenv.Must(database.Open(t.Context(), database.Config{Service: "test", URL: url, Migrations: older}))(t)
	defer db.Close()
	testenv.Must(0, db.Server.Join(t.Context(), "me"))(t)
	testenv.Must(db.Server.Alive(t.Context()))(t)

	lastSilent.Store(latest.Load())
	var hasReturned atomic.Bool
	go func() {
		_, _ = db.Server.Alive(t.Context()) // It may fail, or go on with a new connection.
		hasReturned.Store(true)
	}()
	testenv.Eventually(t, "the query is swallowed", func() bool { return swallowed.Load() > 0 })

	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if _, err := db.Server.Beat(ctx, "me"); err == nil {
		t.Fatal("the beat did not meet the silence")
	}
	testenv.Eventually(t, "the query returns", hasReturned.Load)
	testenv.Must(db.Server.Beat(t.Context(), "me"))(t)
}
