package durable

import (
	"sync"
	"time"
)

// activeWorkflows are those that a replica is really running. The database can list more
// under its name: those that it started, took from the queue or finished by a commit that
// was lost, or whose reply was. No other replica would ever take those over.
type activeWorkflows struct {
	mu         sync.Mutex
	executions map[string]int
	// idleSince has when each pending workflow was first seen with no execution.
	idleSince map[string]time.Time
}

func newActiveWorkflows() *activeWorkflows {
	return &activeWorkflows{executions: map[string]int{}, idleSince: map[string]time.Time{}}
}

// add counts an execution of a workflow, until remove is called.
func (a *activeWorkflows) add(id string) (remove func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.executions[id]++
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.executions[id]--
		if a.executions[id] == 0 {
			delete(a.executions, id)
		}
	}
}

// stranded returns those of the replica's pending workflows that have had no execution since before a time.
func (a *activeWorkflows) stranded(pending []string, before time.Time) (ids []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	idleSince := map[string]time.Time{}
	for _, id := range pending {
		if a.executions[id] > 0 {
			continue
		}
		since, seen := a.idleSince[id]
		if !seen {
			since = time.Now()
		}
		idleSince[id] = since
		if since.Before(before) {
			ids = append(ids, id)
		}
	}
	a.idleSince = idleSince
	return ids
}

// forget is for workflows that go back to the queue, from which this replica may take them again.
func (a *activeWorkflows) forget(ids []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, id := range ids {
		delete(a.idleSince, id)
	}
}
