package records

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/recoup/recoup/internal/control/database"
	"github.com/recoup/recoup/internal/model/apierr"
)

const (
	defaultPageSize = 100
	maxPageSize     = 1000
	// A page of events stays well below gRPC's default limit on a message.
	maxEventPageBytes = 1 << 20
)

// Get returns the record that has exactly this id.
func (s *Store[R, E]) Get(ctx context.Context, id string) (R, error) {
	record, _, err := s.get(ctx, id)
	return record, err
}

func (s *Store[R, E]) get(ctx context.Context, id string) (record R, last int64, err error) {
	return s.scan(id, s.db.QueryRowContext(ctx, s.sql("SELECT record, event_count FROM NOUNs WHERE id = $1"), id))
}

// Find returns the one record whose id begins with a prefix that a person gave.
func (s *Store[R, E]) Find(ctx context.Context, prefix string) (R, error) {
	return s.FindAmong(ctx, Filter{}, prefix)
}

// FindAmong is Find among the records that pass a filter.
func (s *Store[R, E]) FindAmong(ctx context.Context, f Filter, prefix string) (R, error) {
	var none R
	if prefix == "" {
		return none, apierr.Invalid("name a %s by its id", s.schema.Noun)
	}
	// Ids are hex, so "g" sorts after every way in which one can go on.
	if prefix = strings.ToLower(prefix); strings.Trim(prefix, "0123456789abcdef") != "" {
		return none, s.notFound(prefix)
	}
	found, _, err := s.List(ctx, f.And(Where("id >= $1 AND id < $2 AND substr(id, 1, length($1)) = $1", prefix, prefix+"g")), Page{Size: 2})
	switch {
	case err != nil:
		return none, err
	case len(found) == 0:
		return none, s.notFound(prefix)
	case len(found) > 1:
		return none, apierr.New(apierr.AmbiguousID, "more than one %s begins with %q; type more of the id", s.schema.Noun, prefix)
	}
	return found[0], nil
}

// Page is a caller's page_size and page_token.
type Page struct {
	Size  int32
	Token string
}

// List returns a page of records, newest first, and the next page's token.
func (s *Store[R, E]) List(ctx context.Context, f Filter, page Page) (found []R, next string, err error) {
	defer database.Explain(&err)
	if page.Size < 0 {
		return nil, "", apierr.Invalid("page_size must not be negative")
	}
	size := min(int(cmp.Or(page.Size, defaultPageSize)), maxPageSize)
	createdAt, id := int64(math.MaxInt64), ""
	if page.Token != "" {
		var at string
		at, id, _ = strings.Cut(page.Token, ".")
		if createdAt, err = strconv.ParseInt(at, 36, 64); err != nil || id == "" {
			return nil, "", apierr.Invalid("page_token is not one that a list gave")
		}
	}
	n := len(f.args)
	rows, err := s.db.QueryContext(ctx, s.sql(fmt.Sprintf(
		"SELECT created_at, id, record FROM NOUNs WHERE (%s) AND (created_at, id) < ($%d, $%d) ORDER BY created_at DESC, id DESC LIMIT %d",
		cmp.Or(f.condition, "TRUE"), n+1, n+2, size+1)), append(f.args[:n:n], createdAt, id)...)
	if err != nil {
		return nil, "", err
	}
	defer rows.Close()
	for rows.Next() {
		if len(found) == size {
			return found, strconv.FormatInt(createdAt, 36) + "." + id, nil
		}
		var text string
		if err := rows.Scan(&createdAt, &id, &text); err != nil {
			return nil, "", err
		}
		record, err := decode[R](text)
		if err != nil {
			return nil, "", err
		}
		s.derive(record)
		found = append(found, record)
	}
	return found, "", rows.Err()
}

// All returns every record that passes a filter.
func (s *Store[R, E]) All(ctx context.Context, f Filter) ([]R, error) {
	var all []R
	for page := (Page{Size: maxPageSize}); ; {
		found, next, err := s.List(ctx, f, page)
		if all = append(all, found...); err != nil || next == "" {
			return all, err
		}
		page.Token = next
	}
}

// CountBy counts the records that pass a filter, for each value of a text column.
func (s *Store[R, E]) CountBy(ctx context.Context, column string, f Filter) (_ map[string]int32, err error) {
	defer database.Explain(&err)
	rows, err := s.db.QueryContext(ctx, s.sql("SELECT "+column+", count(*) FROM NOUNs WHERE "+cmp.Or(f.condition, "TRUE")+" GROUP BY 1"), f.args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	counts := map[string]int32{}
	for rows.Next() {
		var value string
		var n int32
		if err := rows.Scan(&value, &n); err != nil {
			return nil, err
		}
		counts[value] = n
	}
	return counts, rows.Err()
}

// Events returns a page of a record's events, from after+1 to at most last.
func (s *Store[R, E]) Events(ctx context.Context, id string, after, last int64) (_ []E, err error) {
	defer database.Explain(&err)
	rows, err := s.db.QueryContext(ctx,
		s.sql("SELECT event FROM NOUN_events WHERE NOUN_id = $1 AND sequence > $2 AND sequence <= $3 ORDER BY sequence LIMIT $4"),
		id, after, last, maxPageSize)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var events []E
	for size := 0; size < maxEventPageBytes && rows.Next(); {
		var text string
		if err := rows.Scan(&text); err != nil {
			return nil, err
		}
		event, err := decode[E](text)
		if err != nil {
			return nil, err
		}
		events, size = append(events, event), size+len(text)
	}
	return events, rows.Err()
}

// Position returns how far the changes under a mark's name have come.
func (s *Store[R, E]) Position(ctx context.Context, id, name string) (position int64, err error) {
	defer database.Explain(&err)
	err = s.db.QueryRowContext(ctx, s.sql("SELECT reached FROM NOUN_marks WHERE NOUN_id = $1 AND name = $2"), id, name).Scan(&position)
	if errors.Is(err, sql.ErrNoRows) {
		return 0, nil
	}
	return position, err
}
