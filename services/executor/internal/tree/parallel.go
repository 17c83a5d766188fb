package tree

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// The work mostly waits on the disk, so more than one for each core pays.
const inFlight = 16

// Parallel calls do for each index below n, until one fails or ctx ends.
func Parallel(ctx context.Context, n int, do func(i int) error) error {
	g, running := errgroup.WithContext(ctx)
	g.SetLimit(inFlight)
	for i := 0; i < n && running.Err() == nil; i++ {
		g.Go(func() error { return do(i) })
	}
	if err := g.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}
