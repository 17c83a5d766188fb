package database_test

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/recoup/recoup/internal/control/database"
	"github.com/recoup/recoup/internal/server/statedir"
	"github.com/recoup/recoup/internal/testenv"
	"github.com/recoup/recoup/internal/testenv/databases"
)

var (
	older = fstest.MapFS{"00001_a.sql": {Data: []byte("-- +goose Up\nCREATE TABLE a (n BIGINT);\nINSERT INTO a VALUES (1);")}}
	later = fstest.MapFS{"00001_a.sql": older["00001_a.sql"], "00002_b.sql": {Data: []byte("-- +goose Up\nINSERT INTO a VALUES (2);")}}
)

func TestOpen(t *testing.T) {
	databases.Each(t, later, func(t *testing.T, config database.Config) {
		const replicas = 4
		opened, failures := make([]*database.DB, replicas), make([]error, replicas)
		var starts sync.WaitGroup
		for i := range replicas {
			starts.Go(func() { opened[i], failures[i] = database.Open(t.Context(), config) })
		}
		starts.Wait()
		owners := 0
		for i, db := range opened {
			if config.URL == "" && errors.Is(failures[i], statedir.ErrLocked) {
				continue
			}
			var sum int
			if err := testenv.Must(db, failures[i])(t).QueryRowContext(t.Context(), "SELECT sum(n) FROM a").Scan(&sum); err != nil || sum != 3 {
				t.Errorf("the migrations left %d (%v); each should have run once", sum, err)
			}
			db.Close()
			owners++
		}
		if want := map[bool]int{true: 1, false: replicas}[config.URL == ""]; owners != want {
			t.Errorf("%d opened it, want %d", owners, want)
		}
		config.Migrations = older
		if _, err := database.Open(t.Context(), config); err == nil || !strings.Contains(err.Error(), "upgrade recoup") {
			t.Errorf("an older binary got %v", err)
		}
	})
}

func TestABadURLIsNotQuoted(t *testing.T) {
	for _, url := range []string{"mysql://me:hunter2@db/x", "postgres://me:hunter2@db:port/x", "password=hunter2"} {
		if _, err := database.Open(t.Context(), database.Config{URL: url}); err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), "postgres://") {
			t.Errorf("%s gave %v", url, err)
		}
	}
}
