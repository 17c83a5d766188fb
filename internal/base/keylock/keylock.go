// Package keylock lets one goroutine at a time work on each named thing.
package keylock

import (
	"context"
	"sync"
)

// Locks has a lock for every name. The zero value is ready to use.
type Locks struct {
	// held maps a name to a channel that is closed when it is unlocked.
	held sync.Map
}

// Lock waits until the name is free, or ctx ends.
func (l *Locks) Lock(ctx context.Context, name string) (unlock func(), err error) {
	mine := make(chan struct{})
	for {
		other, taken := l.held.LoadOrStore(name, mine)
		if !taken {
			return func() {
				l.held.Delete(name)
				close(mine)
			}, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
