package blob

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/recoup/recoup/internal/base/atomicfile"
	"github.com/recoup/recoup/internal/base/failpoint"
	"github.com/recoup/recoup/internal/server/diskspace"
)

// Add is AddBatch for a caller that only has files to put.
func (s *Store) Add(fill func(put Consumer) error) error {
	return s.AddBatch(func(b *Batch) error { return fill(b.Put) })
}

// AddBatch keeps, durably, all that fill puts in the batch. If fill fails it keeps
// nothing, so a full disk gets its space back.
func (s *Store) AddBatch(fill func(*Batch) error) error {
	dir, err := os.MkdirTemp(s.incoming, "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b := &Batch{store: s, dir: dir, files: map[Sum]string{}}
	if err := fill(b); err != nil || len(b.files) == 0 {
		return err
	}
	// A blob gets its name only once its bytes are safe, since it is trusted by that.
	if err := flush(dir, b.files); err != nil {
		return err
	}
	for sum, file := range b.files {
		failpoint.At("amid keeping blobs")
		if err := os.Rename(file, s.path(sum)); err != nil {
			return err
		}
	}
	s.added.Add(b.size)
	return atomicfile.SyncDir(s.dir)
}

// Batch has new blobs under temporary names. It is safe for concurrent use.
type Batch struct {
	store *Store
	dir   string

	mu    sync.Mutex
	files map[Sum]string
	size  int64
}

// Put is the Consumer that keeps what it reads.
func (b *Batch) Put(r io.ReadSeeker) (Sum, int64, error) {
	sum, size, err := Hash(r)
	if err != nil || b.Reuse(sum, size) {
		return sum, size, err
	}
	if _, err := r.Seek(0, io.SeekStart); err != nil {
		return Sum{}, 0, err
	}
	// The file may have changed since it was hashed, so it is the next sum that counts.
	return b.PutStream(r)
}

// PutBytes is Put for what is in memory.
func (b *Batch) PutBytes(data []byte) (Sum, error) {
	sum, _, err := b.Put(bytes.NewReader(data))
	return sum, err
}

// Reuse reports whether a blob is there already. If so, it is as safe as if it had been put.
func (b *Batch) Reuse(sum Sum, size int64) bool {
	b.store.holds.use(sum)
	b.mu.Lock()
	_, inBatch := b.files[sum]
	b.mu.Unlock()
	return inBatch || b.store.has(sum, size)
}

// PutStream is Put for what can be read only once. It compresses even what the store has.
func (b *Batch) PutStream(r io.Reader) (Sum, int64, error) {
	f, err := os.CreateTemp(b.dir, "")
	if err != nil {
		return Sum{}, 0, err
	}
	sum, size, err := compress(f, r)
	stored, seekErr := f.Seek(0, io.SeekCurrent)
	if err := cmp.Or(err, seekErr, f.Close()); err != nil {
		return Sum{}, 0, err
	}
	b.store.holds.use(sum)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.files[sum] = f.Name()
	b.size += diskspace.OnDisk(stored)
	return sum, size, nil
}

// A compressor has large tables, which are worth using again.
var compressors = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // Only an unknown level fails.
	return w
}}

func compress(w io.Writer, r io.Reader) (Sum, int64, error) {
	buffered := bufio.NewWriter(w)
	compressor := compressors.Get().(*gzip.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(buffered)
	sum, size, err := Copy(compressor, r)
	return sum, size, cmp.Or(err, compressor.Close(), buffered.Flush())
}

func syncEach(files map[Sum]string) error {
	var g errgroup.Group
	g.SetLimit(16) // The disk commits syncs that arrive together as one.
	for _, file := range files {
		g.Go(func() error {
			f, err := os.OpenFile(file, os.O_WRONLY, 0)
			if err != nil {
				return err
			}
			return errors.Join(f.Sync(), f.Close())
		})
	}
	return g.Wait()
}
