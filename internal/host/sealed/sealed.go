// Package sealed keeps callers' variables on disk, encrypted under a key that is kept
// elsewhere. A copy of the directory reveals only their names, and a reboot forgets their values.
package sealed

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/recoup/recoup/internal/base/atomicfile"
)

const (
	formatVersion = 1
	keyName       = "variables.key"
	keyBytes      = 32
)

// Store is a directory of sealed records.
type Store struct {
	dir string
	// keyDir returns a directory that only this user can read. It may be emptied at any time.
	keyDir func() (string, error)
}

// New returns the store in dir.
func New(dir string, keyDir func() (string, error)) *Store { return &Store{dir: dir, keyDir: keyDir} }

// Record is what is kept under an id.
type Record struct {
	// Names are kept in the clear.
	Names []string
	// Values is nil in a record whose key is gone, or that never had any.
	Values []byte
}

type file struct {
	Names  []string `json:"names"`
	Sealed []byte   `json:"sealed,omitempty"`
}

func (s *Store) path(id string) string { return filepath.Join(s.dir, id+".json") }

// Save replaces a record. If that fails, the old one is gone too, so that outdated values never come back.
func (s *Store) Save(id string, r Record) error {
	err := s.write(id, r)
	if err != nil {
		_ = os.Remove(s.path(id)) // There may be none.
	}
	return err
}

func (s *Store) write(id string, r Record) error {
	f := file{Names: r.Names}
	if r.Values != nil {
		aead, err := s.cipher()
		if err != nil {
			return err
		}
		f.Sealed = aead.Seal(nil, nil, r.Values, boundTo(id))
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	return atomicfile.Save(s.path(id), formatVersion, f)
}

// Load returns what can still be read of a record. Of one that is not there, that is nothing.
func (s *Store) Load(id string) Record {
	f, err := atomicfile.Load[file](s.path(id), formatVersion)
	if err != nil || f.Sealed == nil {
		return Record{Names: f.Names}
	}
	aead, err := s.cipher()
	if err != nil {
		return Record{Names: f.Names}
	}
	values, _ := aead.Open(nil, nil, f.Sealed, boundTo(id)) // Under another key there are none.
	return Record{Names: f.Names, Values: values}
}

// Touch keeps a record that is in use from being pruned.
func (s *Store) Touch(id string, now time.Time) {
	_ = os.Chtimes(s.path(id), now, now) // It may never have been saved.
}

// Prune removes the records that were last saved or touched before a time.
func (s *Store) Prune(before time.Time) {
	// Ignore errors: what stays is sealed, and the next pruning tries again.
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.ModTime().Before(before) {
			_ = os.Remove(filepath.Join(s.dir, entry.Name()))
		}
	}
}

// boundTo ties a record to its id, and on Linux to this boot, since not every /tmp is emptied by the next.
func boundTo(id string) []byte {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // Other systems have no such file.
	return append(boot, id...)
}

func (s *Store) cipher() (cipher.AEAD, error) {
	dir, err := s.keyDir()
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, keyName)
	key, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		key, err = makeKey(path)
	}
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// makeKey links a whole key into place. Of two daemons that do so at once, both get the first one's.
func makeKey(path string) ([]byte, error) {
	temp, err := os.CreateTemp(filepath.Dir(path), keyName)
	if err != nil {
		return nil, err
	}
	defer os.Remove(temp.Name())
	key := make([]byte, keyBytes)
	_, _ = rand.Read(key) // It never fails.
	_, err = temp.Write(key)
	if err := errors.Join(err, temp.Close()); err != nil {
		return nil, err
	}
	if err := os.Link(temp.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return os.ReadFile(path)
}
