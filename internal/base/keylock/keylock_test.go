package keylock

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recoup/recoup/internal/testenv"
)

func TestWaitersGetANameOneAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var locks Locks
		unlock := testenv.Must(locks.Lock(t.Context(), "a"))(t)
		testenv.Must(locks.Lock(t.Context(), "another name"))(t)

		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := locks.Lock(impatient, "a"); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("a waiter that gave up got %v", err)
		}

		const waiters = 3
		holders := make(chan func(), waiters)
		for range waiters {
			go func() {
				unlock, _ := locks.Lock(t.Context(), "a")
				holders <- unlock
			}()
		}
		for range waiters {
			unlock()
			synctest.Wait()
			if len(holders) != 1 {
				t.Fatalf("%d hold the lock", len(holders))
			}
			unlock = <-holders
		}
	})
}
