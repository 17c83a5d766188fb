package lease

import (
	"slices"

	"github.com/recoup/recoup/internal/model/apierr"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
)

// queue admits agents up to a limit, first come first served. It lives in memory:
// after a restart those who waited call again. It needs the table's lock.
type queue struct {
	// limit is zero for none.
	limit   int
	waiting []string
}

// admit refuses a request that must wait, and keeps its place if it will.
func (q *queue) admit(r Request, leases map[string]Lease) error {
	if !r.RunsAgent || q.limit == 0 {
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
	if callers >= q.limit {
		return apierr.New(apierr.WaitsForCaller,
			"the host is at its limit of agents (%d), and each of them waits for this command; give --detach, or raise the limit", q.limit)
	}
	ahead := slices.Index(q.waiting, r.ID)
	if ahead < 0 {
		if ahead = len(q.waiting); r.queues() {
			q.waiting = append(q.waiting, r.ID)
		}
	}
	if running+ahead < q.limit {
		return nil
	}
	return apierr.New(apierr.HostFull, "the host is at its limit of agents (%d), and this is number %d in line", q.limit, ahead+1)
}

func (q *queue) leave(id string) (left bool) {
	before := len(q.waiting)
	q.waiting = slices.DeleteFunc(q.waiting, func(other string) bool { return other == id })
	return len(q.waiting) < before
}

func (r Request) queues() bool {
	return slices.Contains(r.WaitFor, executorv1.LeaseKind_LEASE_KIND_TURN)
}

// leaveQueue needs t.mu.
func (t *Table) leaveQueue(id string) {
	if t.queue.leave(id) {
		t.changed.Notify()
	}
}

// Queued counts the requests that wait for the limit of agents.
func (t *Table) Queued() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.queue.waiting)
}

// Freezes counts the freezes in force.
func (t *Table) Freezes() int {
	return len(slices.DeleteFunc(t.List(), func(l Lease) bool { return l.Kind != executorv1.LeaseKind_LEASE_KIND_FREEZE }))
}
