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

	"github.com/recoup/recoup/internal/control/database"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/server/fence"
	"github.com/recoup/recoup/internal/testenv"
	"github.com/recoup/recoup/internal/testenv/databases"
)

func TestAShutdownLeavesAWorkflowToTheNextStart(t *testing.T) {
	t.Setenv("DBOS__APPVERSION", "the user's own")
	databases.Each(t, noTables, restart)
}

var noTables = fstest.MapFS{"00001_none.sql": {Data: []byte("-- +goose Up\n")}}

var noHooks = Hooks{
	Upgrade: func(context.Context, []Version1) error { return nil },
	Resume:  func(context.Context) error { return nil },
	Ready:   func(bool) {},
}

func restart(t *testing.T, config database.Config) {
	began := make(chan string, 100)
	launch := func(body func(context.Context)) (*Engine, *Workflow[string]) {
		engine := testenv.Must(Open(t.Context(), config))(t)
		w := Register(engine, "flow", func(ctx context.Context, input string) {
			began <- input
			body(ctx)
		})
		testenv.Must(0, engine.Launch(t.Context(), noHooks))(t)
		return engine, w
	}
	expectOnce := func(engine *Engine) {
		t.Helper()
		if got := <-began; got != "first" {
			t.Fatalf("the workflow began with %q", got)
		}
		testenv.Must(0, engine.Close())(t)
		if len(began) > 0 {
			t.Fatalf("it began again, with %q", <-began)
		}
	}

	engine, w := launch(func(ctx context.Context) { <-ctx.Done() })
	testenv.Must(0, errors.Join(w.Start("one", "", "first"), w.Start("one", "", "second")))(t)
	expectOnce(engine)
	engine, _ = launch(func(context.Context) {})
	expectOnce(engine)
}

func TestAWorkflowThatHasFailedIsStartedAgain(t *testing.T) {
	databases.Each(t, noTables, func(t *testing.T, config database.Config) {
		engine := testenv.Must(Open(t.Context(), config))(t)
		defer engine.Close()
		var executions atomic.Int32
		w := Register(engine, "flow", func(context.Context, string) {
			if executions.Add(1) == 1 {
				panic("DBOS ends the workflow in ERROR for this")
			}
		})
		hooks := noHooks
		hooks.Resume = func(context.Context) error { return w.Start("one", "", "") }
		testenv.Must(0, engine.Launch(t.Context(), hooks))(t)
		testenv.Eventually(t, "it runs again", func() bool { return executions.Load() == 2 })
	})
}

func TestAReplicaThatWasTakenForDeadIsFencedOff(t *testing.T) {
	config := database.Config{Service: "test", URL: databases.StartPostgres(t).URL, Migrations: noTables, Log: slog.New(slog.DiscardHandler)}
	tokens := make(chan fence.Token, 10)
	engine := testenv.Must(Open(t.Context(), config))(t)
	defer engine.Close()
	w := Register(engine, "flow", func(ctx context.Context, _ string) {
		tokens <- fence.From(ctx)
		<-ctx.Done()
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

func TestWorkBeginsOnceAFullDatabaseHasRoom(t *testing.T) {
	engine := testenv.Must(Open(t.Context(), database.Config{Service: "test", Dir: t.TempDir(), Migrations: noTables, Log: slog.New(slog.DiscardHandler)}))(t)
	defer engine.Close()
	// SQLite takes a limit below the file's size to mean that size.
	limit := func(pages int) {
		testenv.Must(engine.DB.ExecContext(t.Context(), fmt.Sprint("PRAGMA max_page_count = ", pages)))(t)
	}
	large, began := strings.Repeat("x", 1<<20), make(chan string, 1)
	w := Register(engine, "flow", func(_ context.Context, input string) { began <- input })
	var stored atomic.Bool
	hooks := noHooks
	hooks.Resume = func(context.Context) error {
		if stored.Load() {
			return w.Start("one", "", large)
		}
		return nil
	}
	testenv.Must(0, engine.Launch(t.Context(), hooks))(t)

	limit(1)
	stored.Store(true)
	if w.Start("one", "", large) == nil {
		t.Fatal("the database is not full")
	}
	limit(1 << 20)
	if <-began != large {
		t.Error("the input was lost")
	}
}
