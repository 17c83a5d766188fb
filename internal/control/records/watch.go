package records

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/model/apierr"
)

// pollEvery is for another replica's changes whose word was lost with a connection.
const pollEvery = time.Second

const sendEvery = 40 * time.Millisecond

// briefWork is over before it is worth watching.
const briefWork = 100 * time.Millisecond

func wait(ctx context.Context, changed <-chan struct{}) error {
	select {
	case <-changed:
	case <-time.After(pollEvery):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// Await returns the record as soon as the condition holds for it.
func (s *Store[R, E]) Await(ctx context.Context, id string, holds func(R) bool) (R, error) {
	for {
		changed := s.signal(id).Next()
		record, err := s.Get(ctx, id)
		if err != nil || holds(record) {
			return record, err
		}
		if err := wait(ctx, changed); err != nil {
			return record, err
		}
	}
}

// Until returns a context that ends, with cause, when the condition holds.
func (s *Store[R, E]) Until(ctx context.Context, id string, holds func(R) bool, cause error) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	watcher := time.AfterFunc(briefWork, func() {
		// A failed read says nothing about the condition, so it is tried again.
		for ctx.Err() == nil {
			if _, err := s.Await(context.WithoutCancel(ctx), id, func(r R) bool { return ctx.Err() != nil || holds(r) }); err == nil {
				cancel(cause)
			}
			_ = wait(ctx, nil)
		}
	})
	return ctx, func() {
		if cancel(nil); !watcher.Stop() {
			s.signal(id).Notify()
		}
	}
}

// Watch sends a record's events from after+1, until final holds. With the last
// event so far, and whenever it alone changes, it also sends the record; with
// older events the record is nil.
func (s *Store[R, E]) Watch(ctx context.Context, id string, after int64, final func(R) bool, send func([]E, R) error) error {
	if after < 0 {
		return apierr.Invalid("after_sequence must not be negative")
	}
	var none, sent R
	for {
		changed := s.signal(id).Next()
		record, last, err := s.get(ctx, id)
		if err != nil {
			return err
		}
		for after < last || !proto.Equal(record, sent) {
			var events []E
			if after < last {
				if events, err = s.Events(ctx, id, after, last); err != nil {
					return err
				}
				if len(events) == 0 {
					return s.notFound(id) // Its history has been deleted.
				}
			}
			if after += int64(len(events)); after < last {
				sent = none
			} else {
				sent = record
			}
			if err := send(events, sent); err != nil {
				return err
			}
		}
		if final(record) {
			return nil
		}
		// A quick series of changes is read and sent once.
		next := time.Now().Add(sendEvery)
		if err := wait(ctx, changed); err != nil {
			return err
		}
		time.Sleep(time.Until(next))
	}
}
