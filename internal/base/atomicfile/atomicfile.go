// Package atomicfile writes files that a crash leaves whole or untouched.
package atomicfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/recoup/recoup/internal/base/failpoint"
)

// Write replaces the file at path, with mode 0600.
func Write(path string, data []byte) error {
	defer failpoint.Around("write", path)()
	dir := filepath.Dir(path)
	f, err := os.CreateTemp(dir, tempName(path))
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		failpoint.At("amid write", path)
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return SyncDir(dir)
}

func tempName(path string) string { return "." + filepath.Base(path) + ".*.tmp" }

// Sweep removes what a crash left of writes to path. Nobody may be writing it.
func Sweep(path string) error {
	dir := filepath.Dir(path)
	left, err := fs.Glob(os.DirFS(dir), tempName(path))
	for _, name := range left {
		err = errors.Join(err, os.Remove(filepath.Join(dir, name)))
	}
	return err
}

// SyncDir makes the creations, renames and removals in a directory survive a
// loss of power.
func SyncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // It cannot open a directory for syncing.
	}
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}

type envelope[T any] struct {
	Version int `json:"version"`
	Data    T   `json:"data"`
}

// Save writes value as JSON, under the version of its format.
func Save[T any](path string, version int, value T) error {
	data, err := json.Marshal(envelope[T]{version, value})
	if err != nil {
		return err
	}
	return Write(path, append(data, '\n'))
}

// Load reads what Save wrote, and refuses another version of the format.
func Load[T any](path string, version int) (T, error) {
	var value T
	data, err := os.ReadFile(path)
	if err != nil {
		return value, err
	}
	var e envelope[json.RawMessage]
	if err := json.Unmarshal(data, &e); err != nil {
		return value, fmt.Errorf("%s is damaged: %w", path, err)
	}
	if e.Version != version {
		return value, fmt.Errorf("%s has format %d and this recoup reads format %d; upgrade recoup", path, e.Version, version)
	}
	if err := json.Unmarshal(e.Data, &value); err != nil {
		return value, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return value, nil
}
