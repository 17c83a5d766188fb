package durable

import (
	"bytes"
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/recoup/recoup/internal/control/database"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	"github.com/recoup/recoup/internal/testenv/databases"
)

// behind launches an engine with a workflow that calls work, and counts how often that has returned.
func behind(t *testing.T, fate func(int, []byte) databases.Fate, work func()) (*Workflow[string], *atomic.Int32) {
	config := database.Config{Service: "test", URL: databases.StartPostgres(t).Behind(fate), Migrations: noTables, Log: slog.New(slog.DiscardHandler)}
	engine := testenv.Must(Open(t.Context(), config))(t)
	t.Cleanup(func() { engine.Close() })
	engine.strandedAfter = 2 * time.Second
	var finished atomic.Int32
	w := Register(engine, "flow", func(context.Context, string) {
		work()
		finished.Add(1)
	})
	testenv.Must(0, engine.Launch(t.Context(), noHooks))(t)
	return w, &finished
}

func awaitSuccess(t *testing.T, w *Workflow[string]) {
	t.Helper()
	testenv.Eventually(t, "the workflow is recorded as finished", func() bool {
		ctx, stop := context.WithTimeout(t.Context(), time.Second)
		defer stop()
		client, cancel := w.engine.client(ctx)
		defer cancel()
		finished, _ := dbos.ListWorkflows(client, dbos.WithFilterStatus(dbos.WorkflowStatusSuccess))
		return len(finished) == 1
	})
}

func TestAWorkflowEndsThoughItsLastWriteIsCutOff(t *testing.T) {
	t.Parallel()
	var armed, cut atomic.Bool
	w, _ := behind(t, func(_ int, sent []byte) databases.Fate {
		if armed.Load() && bytes.Contains(sent, []byte("flow/one")) && !cut.Swap(true) {
			return databases.Cut
		}
		return databases.Delivered
	}, func() { armed.Store(true) })
	testenv.Must(0, w.Start("flow/one", "", ""))(t)
	testenv.Eventually(t, "the write is cut off", cut.Load)
	awaitSuccess(t, w)
}

func TestAWorkflowBeginsThoughTheReplyToItsStartIsLost(t *testing.T) {
	t.Parallel()
	starter, committed := 0, false
	var gaveUp atomic.Bool
	w, finished := behind(t, func(conn int, sent []byte) databases.Fate {
		switch named := bytes.Contains(sent, []byte("flow/one")); {
		case starter == 0 && named:
			starter = conn
		case conn == starter && bytes.Contains(sent, []byte("commit")):
			committed = true
			return databases.Unanswered
		case committed && named && !gaveUp.Load():
			return databases.Cut // DBOS's second try.
		}
		return databases.Delivered
	}, func() {})
	if w.Start("flow/one", "", "") == nil {
		t.Fatal("the reply was not lost")
	}
	gaveUp.Store(true)
	testenv.Eventually(t, "the workflow finishes", func() bool { return finished.Load() == 1 })
}

func TestASlowWorkflowIsNotTakenForStranded(t *testing.T) {
	t.Parallel()
	var began atomic.Int32
	w, finished := behind(t, func(int, []byte) databases.Fate { return databases.Delivered }, func() {
		began.Add(1)
		time.Sleep(6 * time.Second)
	})
	testenv.Must(0, w.Start("flow/one", "", ""))(t)
	testenv.Eventually(t, "the workflow finishes", func() bool { return finished.Load() > 0 })
	if began.Load() != 1 {
		t.Errorf("it began %d times", began.Load())
	}
}

// As in a failover: the connections that are open fall silent, and new ones work.
func TestNothingWaitsOnAServerThatHasFallenSilent(t *testing.T) {
	t.Parallel()
	var latest, lastSilent atomic.Int64
	w, _ := behind(t, func(conn int, _ []byte) databases.Fate {
		if latest.Store(max(latest.Load(), int64(conn))); int64(conn) <= lastSilent.Load() {
			return databases.Swallowed
		}
		return databases.Delivered
	}, func() { lastSilent.CompareAndSwap(0, latest.Load()) })
	testenv.Must(0, w.Start("flow/one", "", ""))(t)
	testenv.Eventually(t, "the server falls silent", func() bool { return lastSilent.Load() > 0 })

	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	if err := w.engine.DB.Transact(ctx, func(*database.Tx) error { return nil }); ctx.Err() != nil || err != nil && !apierr.Is(err, apierr.DatabaseDown) {
		t.Fatalf("a transaction got %v", err)
	}
	awaitSuccess(t, w)
}
