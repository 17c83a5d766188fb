package session

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

var errStalled = errors.New("it stalled")

// watchdog notices an agent that has stalled.
type watchdog struct {
	mu     sync.Mutex
	fed    time.Time
	pauses int
}

// feed says that the agent has done something.
func (w *watchdog) feed() { w.count(0) }

// pause is for a wait that is not the agent's doing.
func (w *watchdog) pause() (resume func()) {
	w.count(1)
	return func() { w.count(-1) }
}

func (w *watchdog) count(pauses int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fed, w.pauses = time.Now(), w.pauses+pauses
}

func (w *watchdog) quiet() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pauses > 0 {
		return 0
	}
	return time.Since(w.fed)
}

// watch gives up once the agent has been quiet for the limit, unless ctx ends first.
func (w *watchdog) watch(ctx context.Context, limit time.Duration, giveUp context.CancelCauseFunc) {
	for w.feed(); w.quiet() < limit; {
		select {
		case <-time.After(limit - w.quiet()):
		case <-ctx.Done():
			return
		}
	}
	giveUp(fmt.Errorf("%w, with no activity for %v; send a prompt to go on, or raise --stall-timeout", errStalled, limit))
}
