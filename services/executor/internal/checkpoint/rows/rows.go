// Package rows keeps tables of text as blobs. Unlike gob, it always gives equal bytes for
// equal tables, so their sums can be compared. A field may hold any byte but NUL.
package rows

import (
	"fmt"
	"slices"
	"strings"

	"github.com/recoup/recoup/services/executor/internal/store/blob"
)

// Put stores a table, given as the fields of one row after another. An empty table has the zero sum.
func Put(batch *blob.Batch, fields []string) (blob.Sum, error) {
	if len(fields) == 0 {
		return blob.Sum{}, nil
	}
	return batch.PutBytes([]byte(strings.Join(fields, "\x00")))
}

// Fields returns what Put was given.
func Fields(blobs *blob.Store, sum blob.Sum) ([]string, error) {
	if sum == (blob.Sum{}) {
		return nil, nil
	}
	data, err := blobs.Bytes(sum)
	if err != nil {
		return nil, err
	}
	return strings.Split(string(data), "\x00"), nil
}

// Read returns a table whose rows each have so many fields.
func Read(blobs *blob.Store, sum blob.Sum, width int) ([][]string, error) {
	fields, err := Fields(blobs, sum)
	if len(fields)%width != 0 {
		return nil, fmt.Errorf("the table %s: %w", sum, blob.ErrDamaged)
	}
	return slices.Collect(slices.Chunk(fields, width)), err
}
