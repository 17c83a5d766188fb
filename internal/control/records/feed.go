package records

import (
	"context"

	"github.com/recoup/recoup/internal/control/database"
	"github.com/recoup/recoup/internal/model/apierr"
)

// Fed is an event with its place among those of all records.
type Fed[E any] struct {
	ID       string
	Position int64
	Event    E
}

// FeedEnd returns the position of the latest event.
func (s *Store[R, E]) FeedEnd(ctx context.Context) (position int64, err error) {
	defer database.Explain(&err)
	err = s.db.QueryRowContext(ctx, s.sql("SELECT position FROM NOUN_feed")).Scan(&position)
	return position, err
}

// Feed sends the events of all records after a position, until ctx ends. The
// first batch comes at once, and may be empty.
func (s *Store[R, E]) Feed(ctx context.Context, after int64, send func(batch []Fed[E], reached int64) error) error {
	if end, err := s.FeedEnd(ctx); err != nil {
		return err
	} else if after < 0 || after > end {
		return apierr.Invalid("the cursor is not one that this database gave; its events end at %d", end)
	}
	for first := true; ; first = false {
		changed := s.anyRecord.Next()
		batch, err := s.feedPage(ctx, after)
		if err != nil {
			return err
		}
		if len(batch) > 0 {
			after = batch[len(batch)-1].Position
		}
		if first || len(batch) > 0 {
			err = send(batch, after)
		} else {
			err = wait(ctx, changed)
		}
		if err != nil {
			return err
		}
	}
}

func (s *Store[R, E]) feedPage(ctx context.Context, after int64) (batch []Fed[E], err error) {
	defer database.Explain(&err)
	rows, err := s.db.QueryContext(ctx, s.sql("SELECT NOUN_id, position, event FROM NOUN_events WHERE position > $1 ORDER BY position LIMIT $2"), after, maxPageSize)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for size := 0; size < maxEventPageBytes && rows.Next(); {
		var fed Fed[E]
		var text string
		if err := rows.Scan(&fed.ID, &fed.Position, &text); err != nil {
			return nil, err
		}
		if fed.Event, err = decode[E](text); err != nil {
			return nil, err
		}
		batch, size = append(batch, fed), size+len(text)
	}
	return batch, rows.Err()
}
