package blob

import (
	"cmp"
	"errors"
	"io"
	"os"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/recoup/recoup/internal/base/atomicfile"
	"github.com/recoup/recoup/internal/base/failpoint"
)

// Add keeps, durably, all that fill gives to put, which is safe for concurrent
// use. If fill fails it keeps nothing, so a full disk gets its space back.
func (s *Store) Add(fill func(put Consumer) error) error {
	dir, err := os.MkdirTemp(s.incoming, "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b := &batch{store: s, dir: dir, files: map[Sum]string{}}
	if err := fill(b.put); err != nil {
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
	return atomicfile.SyncDir(s.dir)
}

// batch has new blobs under temporary names.
type batch struct {
	store *Store
	dir   string

	mu    sync.Mutex
	files map[Sum]string
}

func (b *batch) put(r io.ReadSeeker) (Sum, int64, error) {
	sum, size, err := Hash(r)
	if err != nil {
		return Sum{}, 0, err
	}
	if info, err := os.Stat(b.store.path(sum)); err == nil && info.Size() == size {
		return sum, size, nil
	}
	if _, err := r.Seek(0, io.SeekStart); err != nil {
		return Sum{}, 0, err
	}
	f, err := os.CreateTemp(b.dir, "")
	if err != nil {
		return Sum{}, 0, err
	}
	// The file may have changed since it was hashed, so it is this sum that counts.
	sum, size, err = Copy(f, r)
	if err := cmp.Or(err, f.Close()); err != nil {
		return Sum{}, 0, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.files[sum] = f.Name()
	return sum, size, nil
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
