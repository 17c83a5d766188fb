// Package lease settles who may touch a workspace. Nothing else decides that a
// task is idle.
package lease

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/recoup/recoup/internal/base/atomicfile"
	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/base/notify"
	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/callers"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
)

const formatVersion = 1

// Lease is the sole right to change some paths and all that is below them.
type Lease struct {
	ID    string               `json:"id"`
	Kind  executorv1.LeaseKind `json:"kind"`
	Paths []string             `json:"paths"`
	// Shared are paths that other leases may share, but not hold.
	Shared    []string  `json:"shared,omitempty"`
	RunsAgent bool      `json:"runs_agent,omitempty"`
	Acquired  time.Time `json:"acquired"`
	// Expires is zero for a lease that lasts until it is released.
	Expires time.Time `json:"expires,omitzero"`
}

// Covers reports whether a canonical path falls under the lease.
func (l Lease) Covers(path string) bool {
	return slices.ContainsFunc(l.Paths, func(held string) bool { return paths.Within(held, path) })
}

func (l Lease) overlaps(other Lease) bool {
	return nested(l.Paths, other.Paths) || nested(l.Paths, other.Shared) || nested(l.Shared, other.Paths)
}

func nested(these, those []string) bool {
	return slices.ContainsFunc(these, func(a string) bool {
		return slices.ContainsFunc(those, func(b string) bool { return paths.Within(a, b) || paths.Within(b, a) })
	})
}

// Table is the durable set of leases on one host.
type Table struct {
	path    string
	changed notify.Signal

	mu     sync.Mutex
	leases map[string]Lease
	pins   map[string]int
	queue  queue
}

// Open loads the table that is kept in a file. maxAgents is zero for no limit.
func Open(path string, maxAgents int) (*Table, error) {
	leases, err := atomicfile.Load[map[string]Lease](path, formatVersion)
	if errors.Is(err, fs.ErrNotExist) {
		leases, err = map[string]Lease{}, nil
	}
	return &Table{path: path, leases: leases, pins: map[string]int{}, queue: queue{limit: maxAgents}}, err
}

// Request asks for a lease.
type Request struct {
	ID            string
	Kind          executorv1.LeaseKind
	Paths, Shared []string
	// BesideTurn passes over a turn's lease.
	BesideTurn bool
	// RunsAgent counts the holder towards the limit of agents.
	RunsAgent bool
	// TTL is zero for a lease that lasts until it is released.
	TTL time.Duration
	// WaitFor are the kinds of holder to wait for. Any other is a refusal.
	WaitFor []executorv1.LeaseKind
	// Callers wait for this request, so it never waits for them.
	Callers callers.Chain
}

func (r Request) lease() (Lease, error) {
	l := Lease{ID: r.ID, Kind: r.Kind, RunsAgent: r.RunsAgent}
	if r.Kind == executorv1.LeaseKind_LEASE_KIND_UNSPECIFIED || len(r.Paths) == 0 {
		return l, apierr.Invalid("a lease needs a kind and at least one path")
	}
	for _, path := range slices.Concat(r.Paths, r.Shared) {
		if !filepath.IsAbs(path) {
			return l, apierr.Invalid("%q is not an absolute path", path)
		}
		canonical, err := paths.Canonical(path)
		if err != nil {
			return l, err
		}
		l.Paths = append(l.Paths, canonical)
	}
	l.Paths, l.Shared = slices.Compact(l.Paths[:len(r.Paths)]), l.Paths[len(r.Paths):]
	return l, ids.Check("lease_id", r.ID)
}

// Acquire takes a lease, or returns the one that has the request's id.
func (t *Table) Acquire(ctx context.Context, r Request) (Lease, error) {
	wanted, err := r.lease()
	if err != nil {
		return Lease{}, err
	}
	if r.queues() {
		defer func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			t.leaveQueue(r.ID)
		}()
	}
	for {
		changed := t.changed.Next()
		holder, err := t.tryAcquire(ctx, wanted, r)
		switch {
		case apierr.Is(err, apierr.HostFull) && r.queues():
		case err != nil || holder.ID == wanted.ID:
			return holder, err
		case r.Callers.Holds(holder.ID, holder.Kind):
			return Lease{}, apierr.New(apierr.WaitsForCaller,
				"%s is held by the %s of %s, from which this command was run, so each would wait for the other; run the command after that has ended",
				holder.Paths[0], enum.Name(holder.Kind), holder.ID)
		case !slices.Contains(r.WaitFor, holder.Kind):
			return Lease{}, apierr.New(apierr.WorkspaceBusy, "%s is held by the %s of %s; wait for it to end, or cancel it",
				holder.Paths[0], enum.Name(holder.Kind), holder.ID)
		}
		var expired <-chan time.Time
		if wait := time.Until(holder.Expires); wait > 0 {
			expired = time.After(wait)
		}
		select {
		case <-changed:
		case <-expired:
		case <-ctx.Done():
			return Lease{}, ctx.Err()
		}
	}
}

// tryAcquire returns whichever lease holds the paths afterwards.
func (t *Table) tryAcquire(ctx context.Context, wanted Lease, r Request) (Lease, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	leases := t.inForce()
	if held, ok := leases[wanted.ID]; ok {
		return held, nil
	}
	for _, held := range leases {
		if held.overlaps(wanted) && (!r.BesideTurn || held.Kind != executorv1.LeaseKind_LEASE_KIND_TURN) {
			t.leaveQueue(r.ID) // It must not hold up those who could run.
			return held, nil
		}
	}
	if err := t.queue.admit(r, leases); err != nil {
		return Lease{}, err
	}
	// A caller that gave up may have released the id already, and would not again.
	if err := ctx.Err(); err != nil {
		return Lease{}, err
	}
	wanted.Acquired = time.Now()
	if r.TTL > 0 {
		wanted.Expires = wanted.Acquired.Add(r.TTL)
	}
	leases[wanted.ID] = wanted
	t.leaveQueue(r.ID)
	return wanted, t.commit(leases)
}

// inForce returns a copy of the table without what has expired. It needs t.mu.
func (t *Table) inForce() map[string]Lease {
	leases := maps.Clone(t.leases)
	maps.DeleteFunc(leases, func(id string, l Lease) bool {
		return t.pins[id] == 0 && !l.Expires.IsZero() && !time.Now().Before(l.Expires)
	})
	return leases
}

// commit needs t.mu.
func (t *Table) commit(leases map[string]Lease) error {
	if err := atomicfile.Save(t.path, formatVersion, leases); err != nil {
		return err
	}
	t.leases = leases
	t.changed.Notify()
	return nil
}

// Release ends a lease, once nothing pins it. One that is not held is no error.
func (t *Table) Release(ctx context.Context, id string) error {
	for {
		changed := t.changed.Next()
		if released, err := t.tryRelease(id); released || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (t *Table) tryRelease(id string) (bool, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, held := t.leases[id]; !held {
		return true, nil
	}
	if t.pins[id] > 0 {
		return false, nil
	}
	leases := t.inForce()
	delete(leases, id)
	return true, t.commit(leases)
}

// Pin keeps a lease from expiring or being released until unpin is called, so
// that it cannot end in the middle of an apply.
func (t *Table) Pin(id string) (l Lease, unpin func(), err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	l, held := t.inForce()[id]
	if !held {
		return l, nil, apierr.New(apierr.LeaseLost, "the lock on the workspace has expired or was broken, so nothing was changed")
	}
	t.pins[id]++
	return l, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.pins[id]--; t.pins[id] == 0 {
			delete(t.pins, id)
		}
		t.changed.Notify()
	}, nil
}

// List returns the leases in force, oldest first.
func (t *Table) List() []Lease {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.SortedFunc(maps.Values(t.inForce()), func(a, b Lease) int { return a.Acquired.Compare(b.Acquired) })
}
