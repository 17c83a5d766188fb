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

// Consumer reads a file, and returns the sum and size of what it read.
type Consumer func(io.ReadSeeker) (Sum, int64, error)

// Hash is the Consumer that keeps nothing.
func Hash(r io.ReadSeeker) (Sum, int64, error) { return Copy(io.Discard, r) }

// Store is a directory of blobs.
type Store struct {
	dir      string
	incoming string
}

// Open returns the store in dir, less what a crash left half written.
func Open(dir string) (*Store, error) {
	s := &Store{dir: filepath.Join(dir, "v1"), incoming: filepath.Join(dir, "incoming")}
	return s, errors.Join(os.MkdirAll(s.dir, 0o700), os.RemoveAll(s.incoming), os.Mkdir(s.incoming, 0o700))
}

func (s *Store) path(sum Sum) string { return filepath.Join(s.dir, sum.String()) }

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
