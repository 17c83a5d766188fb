package driver

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/recoup/recoup/internal/control/database"
	"github.com/recoup/recoup/internal/control/durable"
	"github.com/recoup/recoup/internal/control/plan"
	"github.com/recoup/recoup/internal/control/records"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
)

// A list's record is the steps that it has left, with spaces between them.
type list = *wrapperspb.StringValue

var listTable = fstest.MapFS{"00001_lists.sql": {Data: []byte(`-- +goose Up
CREATE TABLE lists (id TEXT PRIMARY KEY, request_id TEXT, created_at BIGINT, event_count BIGINT, record TEXT);`)}}

// listWork does the first step on a list, and strikes it off. "wait" waits, and a failure leaves only "clean".
type listWork struct {
	t      *testing.T
	engine *durable.Engine
	store  *records.Store[list, list]
	do     func(ctx context.Context, step string) error
	// log has each step as it begins, each failure, and "done".
	log chan string
}

func launch(t *testing.T, dir, steps string, do func(context.Context, string) error) *listWork {
	w := &listWork{t: t, do: do, log: make(chan string, 100)}
	w.engine = testenv.Must(durable.Open(t.Context(), database.Config{Service: "test", Dir: dir, Migrations: listTable, Log: slog.New(slog.DiscardHandler)}))(t)
	t.Cleanup(func() { w.engine.Close() })
	w.store = records.New(w.engine.DB, records.Schema[list, list]{
		Noun:    "list",
		Columns: func(list) []records.Column { return nil },
		Stamp:   func(list, int64, *timestamppb.Timestamp) {},
	})
	if steps != "" {
		testenv.Must(0, w.store.Create(t.Context(), "one", "", wrapperspb.String(steps), func(*records.Tx[list, list]) error { return nil }))(t)
	}
	workflow := Register(w.engine, "list", w.store, func(Key) Work[list, string] { return w })
	testenv.Must(0, w.engine.Launch(t.Context(), durable.Hooks{
		Upgrade: func(context.Context, []durable.Version1) error { return nil },
		Resume:  func(context.Context) error { return workflow.Start("one", "", Key{Record: "one"}) },
	}))(t)
	return w
}

func (w *listWork) set(steps string) (list, error) {
	return w.store.Update(context.WithoutCancel(w.t.Context()), "one", records.Mark{}, func(tx *records.Tx[list, list]) error {
		tx.Record.Value = steps
		return nil
	})
}

func (w *listWork) Next(l list, _ time.Time) plan.Plan[string] {
	switch first, _, _ := strings.Cut(l.GetValue(), " "); first {
	case "":
		return plan.Plan[string]{Kind: plan.Done}
	case "wait":
		return plan.Plan[string]{Kind: plan.Wait}
	default:
		return plan.Step(first)
	}
}

func (w *listWork) Span(step string) string { return step }

func (w *listWork) Do(ctx context.Context, l list, step string) (list, error) {
	w.log <- step
	if err := w.do(ctx, step); err != nil {
		return nil, err
	}
	_, rest, _ := strings.Cut(l.GetValue(), " ")
	return w.set(rest)
}

func (w *listWork) Fail(_ context.Context, step string, cause error) (list, error) {
	if step == "clean" {
		return nil, cause
	}
	w.log <- "failed"
	return w.set("clean")
}

func (w *listWork) Done(list) { w.log <- "done" }

func (w *listWork) expect(want ...string) {
	w.t.Helper()
	var got []string
	for range want {
		got = append(got, <-w.log)
	}
	if !slices.Equal(got, want) {
		w.t.Fatalf("the driver did %q, want %q", got, want)
	}
}

func untilInterrupted(ctx context.Context, step string) error {
	if step == "slow" {
		<-ctx.Done()
	}
	return ctx.Err()
}

func TestWhatAnErrorMeans(t *testing.T) {
	for name, c := range map[string]struct {
		first func() error
		want  []string
	}{
		"a failure is recorded":            {func() error { return errors.New("no") }, []string{"a", "failed", "clean", "clean", "done"}},
		"a panic is a failure":             {func() error { panic("no") }, []string{"a", "failed", "clean", "clean", "done"}},
		"a lost database is not a failure": {func() error { return apierr.New(apierr.DatabaseDown, "no") }, []string{"a", "a", "b", "done"}},
	} {
		t.Run(name, func(t *testing.T) {
			tries := map[string]int{}
			launch(t, t.TempDir(), "a b", func(_ context.Context, step string) error {
				switch tries[step]++; {
				case tries[step] > 1 || step == "b":
					return nil
				case step == "a":
					return c.first()
				}
				return errors.New("the first try at cleaning fails")
			}).expect(c.want...)
		})
	}
}

func TestAStepThatIsNoLongerWantedIsInterruptedAndDoesNotFail(t *testing.T) {
	w := launch(t, t.TempDir(), "slow never", untilInterrupted)
	w.expect("slow")
	testenv.Must(w.set("clean wait"))(t)
	w.expect("clean")
	testenv.Must(w.store.Await(t.Context(), "one", func(l list) bool { return l.GetValue() == "wait" }))(t)
	testenv.Must(w.set("last"))(t)
	w.expect("last", "done")
}

func TestAShutdownNeitherCompensatesNorRepeatsWhatIsDone(t *testing.T) {
	dir := t.TempDir()
	w := launch(t, dir, "first slow last", untilInterrupted)
	w.expect("first", "slow")
	testenv.Must(0, w.engine.Close())(t)
	if len(w.log) > 0 {
		t.Fatalf("it went on to %q", <-w.log)
	}
	launch(t, dir, "", func(context.Context, string) error { return nil }).expect("slow", "last", "done")
}

func TestWorkGoesOnOnceAFullDatabaseHasRoom(t *testing.T) {
	w := launch(t, t.TempDir(), "wait", func(context.Context, string) error { return nil })
	exec := func(statement string) { testenv.Must(w.engine.DB.ExecContext(t.Context(), statement))(t) }
	// Each write of the list now needs new pages. SQLite takes a limit below the file's size to mean that size.
	exec(`CREATE TABLE filler (bytes BLOB);
		CREATE TRIGGER fill AFTER UPDATE ON lists WHEN NEW.record NOT LIKE '%first%' BEGIN INSERT INTO filler VALUES (zeroblob(1000000)); END;
		PRAGMA max_page_count = 1`)
	testenv.Must(w.set("first last"))(t)
	w.expect("first", "failed", "first")
	exec("PRAGMA max_page_count = 1000000")
	for entry := range w.log {
		if entry == "done" {
			break
		}
	}
	if left := testenv.Must(w.store.Get(t.Context(), "one"))(t).GetValue(); left != "" {
		t.Errorf("it is done with %q left", left)
	}
}
