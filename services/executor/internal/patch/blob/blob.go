// Package blob keeps the bytes of files under their SHA-256.
package blob

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/recoup/recoup/internal/atomicfile"
)

// Sum names some bytes.
type Sum [sha256.Size]byte

func (s Sum) String() string { return hex.EncodeToString(s[:]) }

// Copy copies r to w, and returns the sum and size of what passed.
func Copy(w io.Writer, r io.Reader) (Sum, int64, error) {
	buf := buffers.Get().(*buffer)
	defer buffers.Put(buf)
	h := sha256.New()
	n, err := io.CopyBuffer(h, io.TeeReader(r, w), buf[:])
	return Sum(h.Sum(nil)), n, err
}

// A buffer for each of many small files would keep the collector busy.
type buffer [64 << 10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// Hash returns the sum and size of what r holds.
func Hash(r io.ReadSeeker) (Sum, int64, error) { return Copy(io.Discard, r) }

// Store is a directory of blobs.
type Store struct {
	dir string
}

// Open returns the store in dir, which it makes if need be.
func Open(dir string) (*Store, error) {
	dir = filepath.Join(dir, "v1")
	return &Store{dir: dir}, os.MkdirAll(dir, 0o700)
}

func (s *Store) path(sum Sum) string { return filepath.Join(s.dir, sum.String()) }

// Put keeps what r holds. Call Sync before recording the sum anywhere.
func (s *Store) Put(r io.ReadSeeker) (Sum, int64, error) {
	sum, size, err := Hash(r)
	if err != nil {
		return Sum{}, 0, err
	}
	if info, err := os.Stat(s.path(sum)); err == nil && info.Size() == size {
		return sum, size, nil
	}
	if _, err := r.Seek(0, io.SeekStart); err != nil {
		return Sum{}, 0, err
	}
	f, err := os.CreateTemp(s.dir, ".*.tmp")
	if err != nil {
		return Sum{}, 0, err
	}
	// The file may have changed since it was hashed, so it is this sum that counts.
	sum, size, err = Copy(f, r)
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = os.Rename(f.Name(), s.path(sum))
	}
	if err != nil {
		return Sum{}, 0, errors.Join(err, os.Remove(f.Name()))
	}
	return sum, size, nil
}

// Sync makes all that has been put survive a loss of power.
func (s *Store) Sync() error { return atomicfile.SyncDir(s.dir) }

// CopyTo writes a blob to w, and fails if it is no longer what was put.
func (s *Store) CopyTo(w io.Writer, sum Sum) error {
	f, err := os.Open(s.path(sum))
	if err != nil {
		return err
	}
	defer f.Close()
	got, _, err := Copy(w, f)
	if err == nil && got != sum {
		return fmt.Errorf("%s is damaged", f.Name())
	}
	return err
}

// Bytes returns a blob whole.
func (s *Store) Bytes(sum Sum) ([]byte, error) {
	var b bytes.Buffer
	err := s.CopyTo(&b, sum)
	return b.Bytes(), err
}

// Sweep removes all that was put before cutoff and is not in use. Nothing may
// be put meanwhile.
func (s *Store) Sweep(cutoff time.Time, inUse []Sum) error {
	keep := make(map[string]bool, len(inUse))
	for _, sum := range inUse {
		keep[sum.String()] = true
	}
	entries, err := os.ReadDir(s.dir)
	for _, entry := range entries {
		if keep[entry.Name()] {
			continue
		}
		if info, statErr := entry.Info(); statErr == nil && info.ModTime().Before(cutoff) {
			err = errors.Join(err, os.Remove(filepath.Join(s.dir, entry.Name())))
		}
	}
	return err
}
