package durable

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/fstest"

	"github.com/recoup/recoup/internal/database"
	"github.com/recoup/recoup/internal/testenv"
)

func TestAShutdownNeitherCompensatesNorRepeatsWhatIsDone(t *testing.T) {
	t.Setenv("DBOS__APPVERSION", "the user's own")
	dir, steps := t.TempDir(), make(chan string, 100)
	tries := 0
	start := func(slow func(context.Context) error) func() {
		db := testenv.Must(database.OpenSQLite(t.Context(), dir, fstest.MapFS{"00001_none.sql": {Data: []byte("-- +goose Up\n")}}))(t)
		engine := testenv.Must(Open("test", db.DB, slog.New(slog.DiscardHandler)))(t)
		w := Register(engine, "flow", func(f *Flow, input string) {
			Do(f, "flaky", func(context.Context) error {
				steps <- "flaky " + input
				if tries++; tries == 1 {
					return errors.New("not yet")
				}
				return nil
			})
			next := "compensate"
			if Step(f, "slow", func(ctx context.Context) (bool, error) {
				steps <- "slow"
				return true, slow(ctx)
			}) {
				next = "finish"
			}
			Do(f, next, func(context.Context) error {
				steps <- next
				return nil
			})
		})
		if err := errors.Join(engine.Launch(), w.Start("one", "", "x"), w.Start("one", "", "y")); err != nil {
			t.Fatal(err)
		}
		return func() {
			if err := errors.Join(engine.Close(), db.Close()); err != nil {
				t.Error(err)
			}
		}
	}
	expect := func(stop func(), want ...string) {
		t.Helper()
		for _, step := range want {
			if got := <-steps; got != step {
				t.Fatalf("the next step is %q, want %q", got, step)
			}
		}
		if stop(); len(steps) > 0 {
			t.Fatalf("it went on to %q", <-steps)
		}
	}

	expect(start(func(context.Context) error {
		return Pause(func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		})
	}), "flaky x", "flaky x", "slow")
	expect(start(func(context.Context) error { return nil }), "slow", "finish")
}
