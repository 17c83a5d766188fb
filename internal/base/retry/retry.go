// Package retry calls a function again until it succeeds, with pauses that grow.
package retry

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v7"
)

// Pauses is a schedule that doubles from First to Longest, with jitter.
type Pauses struct {
	First, Longest time.Duration
}

// Stop wraps an error that another try would not mend.
func Stop(err error) error { return backoff.Permanent(err) }

// Do calls work until it succeeds, returns an error from Stop, or ctx ends. It returns
// work's own last error, so that callers can still branch on its reason.
func (p Pauses) Do(ctx context.Context, work func() error) error {
	schedule := &backoff.ExponentialBackOff{InitialInterval: p.First, MaxInterval: p.Longest, Multiplier: 2, RandomizationFactor: 0.2}
	_, err := backoff.Retry(ctx,
		func() (struct{}, error) { return struct{}{}, work() },
		backoff.WithBackOff(schedule), backoff.WithMaxElapsedTime(0))
	if gaveUp := backoff.AsRetryError(err); gaveUp != nil {
		return gaveUp.LastErr
	}
	return nil
}
