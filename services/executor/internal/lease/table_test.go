package lease

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recoup/recoup/internal/apierr"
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
	testenv.Must(testenv.Must(Open(file))(t).Acquire(t.Context(), Request{ID: "a", Kind: freeze, Paths: []string{dir + "/app"}}))(t)

	table := testenv.Must(Open(file))(t)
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
				table := testenv.Must(Open(filepath.Join(dir, "leases.json")))(t)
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
	if _, err := Open(file); err == nil {
		t.Error("it was opened")
	}
}
