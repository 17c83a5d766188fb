package durable

import (
	"sync"
	"time"
)

// hands is which workflows a replica is really running. The database can list more
// under its name: those whose checkpoint failed, and those that it started or took
// from the queue by a commit whose reply was lost. No takeover would ever find them.
type hands struct {
	mu   sync.Mutex
	held map[string]int
	// loose has when each was first seen with no execution, or the zero time if it was dropped.
	loose map[string]time.Time
}

func newHands() *hands { return &hands{held: map[string]int{}, loose: map[string]time.Time{}} }

func (h *hands) hold(id string) (release func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.held[id]++
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.held[id]--; h.held[id] == 0 {
			delete(h.held, id)
		}
	}
}

// drop says that a workflow's execution has ended before its work.
func (h *hands) drop(id string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.loose[id] = time.Time{}
}

// stranded returns those of the replica's pending workflows that were dropped, or have been loose since before a time.
func (h *hands) stranded(pending []string, before time.Time) (ids []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	loose := map[string]time.Time{}
	for _, id := range pending {
		if h.held[id] > 0 {
			continue
		}
		since, seen := h.loose[id]
		if !seen {
			since = time.Now()
		}
		if loose[id] = since; since.IsZero() || since.Before(before) {
			ids = append(ids, id)
		}
	}
	h.loose = loose
	return ids
}

// forget is for workflows that go back to the queue, from which this replica may take them again.
func (h *hands) forget(ids []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, id := range ids {
		delete(h.loose, id)
	}
}
