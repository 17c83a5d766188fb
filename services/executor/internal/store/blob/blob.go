// Package blob keeps the bytes of files, compressed, under their SHA-256.
package blob

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
)

// Sum names some bytes.
type Sum [sha256.Size]byte

func (s Sum) String() string { return hex.EncodeToString(s[:]) }

// Parse reads what String wrote.
func Parse(text string) (Sum, error) {
	raw, err := hex.DecodeString(text)
	if err != nil || len(raw) != len(Sum{}) {
		return Sum{}, fmt.Errorf("%q is not a sum", text)
	}
	return Sum(raw), nil
}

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

// ErrDamaged means that a blob is no longer what was put.
var ErrDamaged = errors.New("it is damaged")

// IsLost reports whether err says that a blob is gone or damaged, and not that it cannot be read just now.
func IsLost(err error) bool { return errors.Is(err, ErrDamaged) || errors.Is(err, fs.ErrNotExist) }

// Store is a directory of blobs.
type Store struct {
	// dir has a gzip file for each blob. plainDir has those of format 1, which are not compressed.
	dir, plainDir string
	incoming      string

	holds       holds
	kept, added atomic.Int64
}

// Open returns the store in dir, less what a crash left half written.
func Open(dir string) (*Store, error) {
	s := &Store{dir: filepath.Join(dir, "v2"), plainDir: filepath.Join(dir, "v1"), incoming: filepath.Join(dir, "incoming")}
	return s, errors.Join(os.MkdirAll(s.dir, 0o700), os.RemoveAll(s.incoming), os.Mkdir(s.incoming, 0o700))
}

func (s *Store) path(sum Sum) string { return filepath.Join(s.dir, sum.String()) }

func (s *Store) plainPath(sum Sum) string { return filepath.Join(s.plainDir, sum.String()) }

// has reports whether a blob is there, and has not been cut short. A gzip file ends
// with the low bits of the size of its content.
func (s *Store) has(sum Sum, size int64) bool {
	f, err := os.Open(s.path(sum))
	if err != nil {
		return false
	}
	defer f.Close()
	var last [4]byte
	if _, err := f.Seek(-int64(len(last)), io.SeekEnd); err != nil {
		return false
	}
	_, err = io.ReadFull(f, last[:])
	return err == nil && binary.LittleEndian.Uint32(last[:]) == uint32(size)
}

var decompressors = sync.Pool{New: func() any { return new(gzip.Reader) }}

// CopyTo writes a blob to w, and fails if it is no longer what was put.
func (s *Store) CopyTo(w io.Writer, sum Sum) error {
	f, err := os.Open(s.path(sum))
	if errors.Is(err, fs.ErrNotExist) {
		return s.copyPlainTo(w, sum)
	} else if err != nil {
		return err
	}
	defer f.Close()
	decompressor := decompressors.Get().(*gzip.Reader)
	defer decompressors.Put(decompressor)
	if err := decompressor.Reset(f); err != nil {
		return readFailure(f, err)
	}
	return readFailure(f, copyChecked(w, decompressor, sum))
}

func (s *Store) copyPlainTo(w io.Writer, sum Sum) error {
	f, err := os.Open(s.plainPath(sum))
	if err != nil {
		return err
	}
	defer f.Close()
	return readFailure(f, copyChecked(w, f, sum))
}

func copyChecked(w io.Writer, r io.Reader, sum Sum) error {
	got, _, err := Copy(w, r)
	if err == nil && got != sum {
		return ErrDamaged
	}
	return err
}

// readFailure tells bytes that are wrong from a disk that fails.
func readFailure(f *os.File, err error) error {
	_, corrupt := errors.AsType[flate.CorruptInputError](err)
	for _, damage := range []error{ErrDamaged, gzip.ErrHeader, gzip.ErrChecksum, io.EOF, io.ErrUnexpectedEOF} {
		if corrupt || errors.Is(err, damage) {
			return fmt.Errorf("%s: %w", f.Name(), ErrDamaged)
		}
	}
	return err
}

// Bytes returns a blob whole.
func (s *Store) Bytes(sum Sum) ([]byte, error) {
	var b bytes.Buffer
	err := s.CopyTo(&b, sum)
	return b.Bytes(), err
}
