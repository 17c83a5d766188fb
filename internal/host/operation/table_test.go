package operation

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type result = *wrapperspb.StringValue

func newTable(t *testing.T, dir string) *Table {
	table := NewTable(dir, func(string) (environ.Env, error) { return environ.Env{"A_TOKEN=hunter2-hunter2"}, nil })
	t.Cleanup(table.Close)
	return table
}

// follow returns the notes after the cursor and then the result. With leave, it
// goes away after the first batch.
func follow(t *testing.T, table *Table, cursor *int64, leave bool, work Work[result]) (seen []string, err error) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err = Serve(ctx, table, &hostv1.Operation{Owner: "owner", Name: "op", Cursor: *cursor}, work, func(p *hostv1.Progress, r result) error {
		for _, a := range p.GetActivities() {
			seen, *cursor = append(seen, a.GetNote()), p.GetCursor()
		}
		if r != nil {
			seen = append(seen, r.GetValue())
		}
		if leave {
			cancel()
		}
		return nil
	})
	return seen, err
}

func TestWorkOutlivesItsCallerAndIsDoneOnce(t *testing.T) {
	dir, proceed := t.TempDir(), make(chan struct{})
	var runs atomic.Int32
	work := func(_ context.Context, op *Op) (result, error) {
		runs.Add(1)
		op.Notef("first hunter2-hunter2")
		<-proceed
		op.Notef("second")
		return wrapperspb.String("done"), nil
	}
	table, cursor := newTable(t, dir), new(int64)
	before, _ := follow(t, table, cursor, true, work)
	close(proceed)
	after := testenv.Must(follow(t, table, cursor, false, work))(t)
	restarted := testenv.Must(follow(t, newTable(t, dir), new(int64), false, work))(t)

	want := []string{"first [redacted]", "second", "done"}
	if got := slices.Concat(before, after); !slices.Equal(got, want) || !slices.Equal(restarted, want) || runs.Load() != 1 {
		t.Errorf("saw %q, and %q after a restart, in %d runs", got, restarted, runs.Load())
	}
}

func TestARestartRepeatsWorkOnlyBeforeItsPointOfNoReturn(t *testing.T) {
	for _, passed := range []bool{false, true} {
		dir, cursor := t.TempDir(), new(int64)
		table := newTable(t, dir)
		_, _ = follow(t, table, cursor, true, func(ctx context.Context, op *Op) (_ result, err error) {
			if passed {
				err = op.PassPointOfNoReturn(apierr.Fault(apierr.TurnInterrupted, nil, "interrupted"))
			}
			op.Notef("began")
			<-ctx.Done()
			return nil, errors.Join(err, ctx.Err())
		})
		table.Close()
		log := testenv.Must(os.OpenFile(filepath.Join(dir, "owner", "op"+logSuffix), os.O_APPEND|os.O_WRONLY, 0))(t)
		testenv.Must(log.Write([]byte{byte(kindActivity), 0, 0, 1, 0, 't', 'o', 'r', 'n'}))(t)
		log.Close()

		seen, err := follow(t, newTable(t, dir), cursor, false, func(context.Context, *Op) (result, error) { return wrapperspb.String("again"), nil })
		if passed && (err == nil || apierr.FaultOf(err).GetCategory() != apierr.TurnInterrupted) || !passed && !slices.Equal(seen, []string{restartNote, "again"}) {
			t.Errorf("past the point: %v; saw %q, %v", passed, seen, err)
		}
	}
}

func TestEndWaitsForWorkAndRefusesMore(t *testing.T) {
	table := newTable(t, t.TempDir())
	work := func(ctx context.Context, op *Op) (result, error) {
		op.Notef("began")
		<-ctx.Done()
		return nil, ctx.Err()
	}
	_, _ = follow(t, table, new(int64), true, work)
	if err := table.End("owner"); err != nil || table.Busy() {
		t.Errorf("End = %v, and busy is %v", err, table.Busy())
	}
	if _, err := follow(t, table, new(int64), false, work); !apierr.Is(err, apierr.OperationEnded) {
		t.Errorf("a late call got %v", err)
	}
}

func TestAPanicFailsOnlyItsOperation(t *testing.T) {
	_, err := follow(t, newTable(t, t.TempDir()), new(int64), false, func(context.Context, *Op) (result, error) { panic("oops") })
	if !apierr.Is(err, apierr.Internal) {
		t.Errorf("got %v", err)
	}
}
