package durable

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"google.golang.org/grpc/metadata"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/control/database"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/server/fence"
	"github.com/recoup/recoup/internal/testenv"
	"github.com/recoup/recoup/internal/testenv/databases"
)

func TestAShutdownNeitherCompensatesNorRepeatsWhatIsDone(t *testing.T) {
	t.Setenv("DBOS__APPVERSION", "the user's own")
	databases.Each(t, noTables, restart)
}

var noTables = fstest.MapFS{"00001_none.sql": {Data: []byte("-- +goose Up\n")}}

var noHooks = Hooks{Resume: func(context.Context) error { return nil }, Ready: func(bool) {}}

func restart(t *testing.T, config database.Config) {
	steps := make(chan string, 100)
	tries := 0
	start := func(slow func(context.Context) error) func() {
		engine := testenv.Must(Open(t.Context(), config))(t)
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
		if err := errors.Join(engine.Launch(t.Context(), noHooks), w.Start("one", "", "x"), w.Start("one", "", "y")); err != nil {
			t.Fatal(err)
		}
		return func() {
			if err := engine.Close(); err != nil {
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

func TestAReplicaThatWasTakenForDeadIsFencedOff(t *testing.T) {
	config := database.Config{Service: "test", URL: databases.StartPostgres(t).URL, Migrations: noTables, Log: slog.New(slog.DiscardHandler)}
	tokens := make(chan fence.Token, 10)
	engine := testenv.Must(Open(t.Context(), config))(t)
	defer engine.Close()
	w := Register(engine, "flow", func(f *Flow, _ string) {
		Do(f, "work", func(ctx context.Context) error {
			tokens <- fence.From(ctx)
			<-ctx.Done()
			return nil
		})
	})
	if err := errors.Join(engine.Launch(t.Context(), noHooks), w.Start("one", "", "")); err != nil {
		t.Fatal(err)
	}
	old := <-tokens
	if err := engine.DB.Server.Leave(t.Context(), old.Replica); err != nil {
		t.Fatal(err)
	}
	current := <-tokens
	var host fence.Table
	for _, c := range []struct {
		token  fence.Token
		fenced bool
	}{{current, false}, {old, true}, {current, false}} {
		ctx := c.token.On(t.Context())
		inDatabase := engine.DB.Transact(ctx, func(*database.Tx) error { return nil })
		sent, _ := metadata.FromOutgoingContext(ctx)
		onHost := host.Admit(metadata.NewIncomingContext(ctx, sent))
		if apierr.Is(inDatabase, apierr.Fenced) != c.fenced || apierr.Is(onHost, apierr.Fenced) != c.fenced {
			t.Errorf("%+v: the database says %v, and the host %v", c, inDatabase, onHost)
		}
	}
}

func TestWorkGoesOnOnceAFullDatabaseHasRoom(t *testing.T) {
	log := clip.NewBuffer(0, 1<<20)
	engine := testenv.Must(Open(t.Context(), database.Config{Service: "test", Dir: t.TempDir(), Migrations: noTables, Log: slog.New(slog.NewTextHandler(log, nil))}))(t)
	defer engine.Close()
	// SQLite takes a limit below the file's size to mean that size.
	limit := func(pages int) {
		testenv.Must(engine.DB.ExecContext(t.Context(), fmt.Sprint("PRAGMA max_page_count = ", pages)))(t)
	}
	large, done := strings.Repeat("x", 1<<20), make(chan bool, 2)
	w := Register(engine, "flow", func(f *Flow, _ string) {
		result := Step(f, "large", func(context.Context) (string, error) { return large, nil })
		Do(f, "last", func(context.Context) error {
			done <- result == large
			return nil
		})
	})
	var stored atomic.Bool
	testenv.Must(0, engine.Launch(t.Context(), Hooks{Resume: func(context.Context) error {
		if stored.Load() {
			return w.Start("cannot begin", "", large)
		}
		return nil
	}}))(t)

	limit(1)
	testenv.Must(0, w.Start("cannot go on", "", ""))(t)
	if stored.Store(true); w.Start("cannot begin", "", large) == nil {
		t.Fatal("the database is not full")
	}
	testenv.Eventually(t, "a checkpoint is lost", func() bool { return strings.Contains(string(log.Bytes()), "waits until") })
	limit(1 << 20)
	if first, second := <-done, <-done; !first || !second {
		t.Error("a step's result was lost")
	}
}
