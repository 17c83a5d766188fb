package patch

import (
	"context"
	"sync"

	"github.com/recoup/recoup/internal/ids"
)

// turns lets one call at a time work on each named thing.
type turns struct {
	// busy maps a name to a channel that is closed when its turn ends.
	busy sync.Map
}

func (t *turns) take(ctx context.Context, name string) (end func(), err error) {
	mine := make(chan struct{})
	for {
		other, taken := t.busy.LoadOrStore(name, mine)
		if !taken {
			return func() {
				t.busy.Delete(name)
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

// begin checks the id in a request's field, waits until nothing else works on
// it, and keeps the sweep away until end is called.
func (s *Server) begin(ctx context.Context, field, id string) (end func(), err error) {
	if err := ids.Check(field, id); err != nil {
		return nil, err
	}
	endTurn, err := s.turns.take(ctx, field+"="+id)
	if err != nil {
		return nil, err
	}
	s.inFlight.RLock()
	return func() {
		s.inFlight.RUnlock()
		endTurn()
	}, nil
}
