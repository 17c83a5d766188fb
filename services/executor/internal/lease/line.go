package lease

import (
	"slices"

	"github.com/recoup/recoup/internal/model/apierr"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
)

// line admits agents up to a limit, first come first served. It lives in memory:
// after a restart those who waited call again. It needs the table's lock.
type line struct {
	// limit is zero for none.
	limit   int
	waiting []string
}

// admit refuses a request that must wait, and keeps its place if it will.
func (l *line) admit(r Request, leases map[string]Lease) error {
	if !r.RunsAgent || l.limit == 0 {
		return nil
	}
	running, callers := 0, 0
	for _, held := range leases {
		if !held.RunsAgent {
			continue
		}
		running++
		if r.Callers.Holds(held.ID, held.Kind) {
			callers++
		}
	}
	if callers >= l.limit {
		return apierr.New(apierr.WaitsForCaller,
			"the host is at its limit of agents (%d), and each of them waits for this command; give --detach, or raise the limit", l.limit)
	}
	ahead := slices.Index(l.waiting, r.ID)
	if ahead < 0 {
		if ahead = len(l.waiting); r.waitsInLine() {
			l.waiting = append(l.waiting, r.ID)
		}
	}
	if running+ahead < l.limit {
		return nil
	}
	return apierr.New(apierr.HostFull, "the host is at its limit of agents (%d), and this is number %d in line", l.limit, ahead+1)
}

func (l *line) leave(id string) (left bool) {
	before := len(l.waiting)
	l.waiting = slices.DeleteFunc(l.waiting, func(other string) bool { return other == id })
	return len(l.waiting) < before
}

func (r Request) waitsInLine() bool {
	return slices.Contains(r.WaitFor, executorv1.LeaseKind_LEASE_KIND_TURN)
}

// leaveLine needs t.mu.
func (t *Table) leaveLine(id string) {
	if t.line.leave(id) {
		t.changed.Notify()
	}
}

// Queued counts the requests that wait for the limit of agents.
func (t *Table) Queued() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.line.waiting)
}

// Freezes counts the freezes in force.
func (t *Table) Freezes() int {
	return len(slices.DeleteFunc(t.List(), func(l Lease) bool { return l.Kind != executorv1.LeaseKind_LEASE_KIND_FREEZE }))
}
