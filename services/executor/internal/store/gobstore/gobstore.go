// Package gobstore keeps records in a directory, one file for each id. It uses
// gob because JSON would mangle a file name that is not UTF-8.
package gobstore

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/recoup/recoup/internal/base/atomicfile"
)

// Store holds records of one type, in one version of its format.
type Store[T any] struct {
	dir     string
	version int
	// earlier are the other versions that Load takes.
	earlier []int
}

// Open returns the store in dir, less what a crash left half written.
func Open[T any](dir string, version int) (Store[T], error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return Store[T]{}, err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if isTemp(entry) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return Store[T]{dir: dir, version: version}, err
}

// AlsoReading returns a store that also loads the records of earlier versions. T must
// still have all their fields.
func (s Store[T]) AlsoReading(versions ...int) Store[T] {
	s.earlier = versions
	return s
}

func isTemp(entry fs.DirEntry) bool { return strings.HasPrefix(entry.Name(), ".") }

// Save writes a record durably, in place of any that has the id.
func (s Store[T]) Save(id string, record *T) error {
	var b bytes.Buffer
	enc := gob.NewEncoder(&b)
	if err := errors.Join(enc.Encode(s.version), enc.Encode(record)); err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(s.dir, id), b.Bytes())
}

// Load returns a record, or fs.ErrNotExist.
func (s Store[T]) Load(id string) (*T, error) {
	f, err := os.Open(filepath.Join(s.dir, id))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	dec := gob.NewDecoder(f)
	var version int
	if err := dec.Decode(&version); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", f.Name(), err)
	}
	if version != s.version && !slices.Contains(s.earlier, version) {
		return nil, fmt.Errorf("%s has format %d and this recoup reads format %d; upgrade recoup", f.Name(), version, s.version)
	}
	record := new(T)
	if err := dec.Decode(record); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", f.Name(), err)
	}
	return record, nil
}

// Remove drops a record, if there is one.
func (s Store[T]) Remove(id string) error { return os.RemoveAll(filepath.Join(s.dir, id)) }

// Each visits every record with the time it was saved. One that fails does not
// keep the others from being visited.
func (s Store[T]) Each(visit func(id string, record *T, saved time.Time) error) error {
	entries, err := os.ReadDir(s.dir)
	for _, entry := range entries {
		if !isTemp(entry) {
			err = errors.Join(err, s.visit(entry, visit))
		}
	}
	return err
}

func (s Store[T]) visit(entry fs.DirEntry, visit func(string, *T, time.Time) error) error {
	info, statErr := entry.Info()
	record, err := s.Load(entry.Name())
	if err := cmp.Or(statErr, err); errors.Is(err, fs.ErrNotExist) {
		return nil // It was removed meanwhile.
	} else if err != nil {
		return err
	}
	return visit(entry.Name(), record, info.ModTime())
}
