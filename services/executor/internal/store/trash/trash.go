// Package trash removes Recoup's own directories without making anyone wait.
package trash

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/recoup/recoup/internal/base/failpoint"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/base/rmtree"
)

// Bin is a directory whose contents are on their way out.
type Bin struct {
	dir      string
	closing  context.Context
	abandon  context.CancelFunc
	removals sync.WaitGroup
}

// Open returns the bin in dir, and goes on removing what was left in it.
func Open(dir string) (*Bin, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	left, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	b := &Bin{dir: dir}
	b.closing, b.abandon = context.WithCancel(context.Background())
	for _, entry := range left {
		b.removeLater(entry.Name())
	}
	return b, nil
}

// Close abandons the removals that are under way.
func (b *Bin) Close() {
	b.abandon()
	b.removals.Wait()
}

// Discard takes away whatever is at path at once, and removes it in the background.
func (b *Bin) Discard(path string) error {
	defer failpoint.Around("throw away")()
	name := ids.New()
	err := os.Rename(path, filepath.Join(b.dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	b.removeLater(name)
	return nil
}

// TempDir returns an empty directory that not even a crash leaves behind for long.
func (b *Bin) TempDir() (dir string, remove func(), err error) {
	name := ids.New()
	dir = filepath.Join(b.dir, name)
	return dir, func() { b.removeLater(name) }, os.Mkdir(dir, 0o700)
}

func (b *Bin) removeLater(name string) {
	if b.closing.Err() != nil {
		return
	}
	b.removals.Go(func() {
		if err := rmtree.Remove(b.closing, filepath.Join(b.dir, name)); err != nil && b.closing.Err() == nil {
			slog.Warn("could not remove a temporary directory", "path", filepath.Join(b.dir, name), "error", err)
		}
	})
}
