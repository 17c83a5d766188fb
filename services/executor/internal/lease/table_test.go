package lease

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
)

const (
	turn   = executorv1.LeaseKind_LEASE_KIND_TURN
	freeze = executorv1.LeaseKind_LEASE_KIND_FREEZE
)

func TestOverlapIsByCanonicalPathAndOutlivesARestart(t *testing.T) {
	dir := testenv.Dir(t)
	testenv.Sh(t, dir, "mkdir -p app/src app2; ln -s app link")
	file := filepath.Join(dir, "leases.json")
	testenv.Must(testenv.Must(Open(file, 0))(t).Acquire(t.Context(), Request{ID: "a", Kind: freeze, Paths: []string{dir + "/app"}}))(t)

	table := testenv.Must(Open(file, 0))(t)
	for path, busy := range map[string]bool{"/app": true, "/link/src/new": true, "": true, "/app2": false} {
		if _, err := table.Acquire(t.Context(), Request{ID: "b", Kind: freeze, Paths: []string{dir + path}}); apierr.Is(err, apierr.WorkspaceBusy) != busy {
			t.Errorf("%q: got %v", path, err)
		}
		if err := table.Release(t.Context(), "b"); err != nil {
			t.Fatal(err)
		}
	}
}

func TestALeaseEndsOnlyOnceItIsUnpinned(t *testing.T) {
	for name, ttl := range map[string]time.Duration{"released": 0, "expired": time.Minute} {
		t.Run(name, func(t *testing.T) {
			dir := testenv.Dir(t)
			synctest.Test(t, func(t *testing.T) {
				table := testenv.Must(Open(filepath.Join(dir, "leases.json"), 0))(t)
				testenv.Must(table.Acquire(t.Context(), Request{ID: "run", Kind: freeze, Paths: []string{dir}, TTL: ttl}))(t)
				_, unpin, err := table.Pin("run")
				testenv.Must(unpin, err)(t)
				done := make(chan error, 2)
				go func() {
					_, err := table.Acquire(t.Context(), Request{ID: "prompt", Kind: turn, Paths: []string{dir}, WaitFor: []executorv1.LeaseKind{freeze}})
					done <- err
				}()
				if ttl == 0 {
					go func() { _ = table.Release(t.Context(), "run") }()
				}
				time.Sleep(time.Hour) // Of the bubble's clock.
				if len(done) > 0 {
					t.Fatalf("the lease changed hands during an apply: %v", <-done)
				}
				unpin()
				if err := <-done; err != nil {
					t.Fatal(err)
				}
				if _, _, err := table.Pin("run"); !apierr.Is(err, apierr.LeaseLost) {
					t.Errorf("pinning an ended lease gave %v", err)
				}
			})
		})
	}
}

func TestALaterFormatIsRefused(t *testing.T) {
	file := filepath.Join(t.TempDir(), "leases.json")
	if err := os.WriteFile(file, []byte(`{"version": 2, "data": {}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(file, 0); err == nil {
		t.Error("it was opened")
	}
}

func TestAgentsPastTheLimitGoInTheirOrder(t *testing.T) {
	dir := testenv.Dir(t)
	synctest.Test(t, func(t *testing.T) {
		table := testenv.Must(Open(filepath.Join(dir, "leases.json"), 1))(t)
		request := func(id string, waitFor ...executorv1.LeaseKind) Request {
			return Request{ID: id, Kind: turn, Paths: []string{dir + "/" + id}, RunsAgent: true, WaitFor: waitFor}
		}
		testenv.Must(table.Acquire(t.Context(), request("first")))(t)
		quits, quit := context.WithCancel(t.Context())
		admitted := make(chan string, 4)
		for _, id := range []string{"b", "quitter", "a", "c"} {
			go func() {
				if _, err := table.Acquire(map[bool]context.Context{true: quits, false: t.Context()}[id == "quitter"], request(id, turn)); err == nil {
					admitted <- id
				}
			}()
			synctest.Wait()
		}
		if _, err := table.Acquire(t.Context(), request("late")); !apierr.Is(err, apierr.HostFull) || table.Queued() != 4 {
			t.Errorf("with %d in line, one more got %v", table.Queued(), err)
		}
		quit()
		holder := "first"
		for _, want := range []string{"b", "a", "c"} {
			if synctest.Wait(); len(admitted) > 0 || table.Release(t.Context(), holder) != nil {
				t.Fatalf("one was let in beside %s", holder)
			}
			if holder = <-admitted; holder != want {
				t.Fatalf("%s was let in, want %s", holder, want)
			}
		}
	})
}

func TestNobodyWaitsInLineBehindOnlyTheirCallers(t *testing.T) {
	dir := testenv.Dir(t)
	table := testenv.Must(Open(filepath.Join(dir, "leases.json"), 2))(t)
	request := func(task string, callers ...string) Request {
		return Request{ID: task + "-turn-1", Kind: turn, Paths: []string{dir + "/" + task}, RunsAgent: true, Callers: callers}
	}
	testenv.Must(table.Acquire(t.Context(), request("a")))(t)
	testenv.Must(table.Acquire(t.Context(), request("ab", "a")))(t)

	if _, err := table.Acquire(t.Context(), request("c", "a")); !apierr.Is(err, apierr.HostFull) {
		t.Errorf("behind a caller and another task: %v", err)
	}
	if _, err := table.Acquire(t.Context(), request("c", "a", "ab")); !apierr.Is(err, apierr.WaitsForCaller) {
		t.Errorf("behind two callers: %v", err)
	}
}
