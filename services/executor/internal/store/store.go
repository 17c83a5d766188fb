// Package store is where a host keeps what files have held: for checkpoints, and for
// fixes. Both share its blobs, its journal and its one collector.
package store

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
	"github.com/recoup/recoup/services/executor/internal/store/journal"
	"github.com/recoup/recoup/services/executor/internal/store/trash"
)

const sweepInterval = 6 * time.Hour

// Keeper has records that name blobs.
type Keeper interface {
	// Sweep drops the records that are too old at now, and marks the blobs of the rest.
	Sweep(ctx context.Context, now time.Time, marks *blob.Marks) error
}

// Store is the parts that its keepers share.
type Store struct {
	// Dir is canonical. Each keeper has folders of its own there.
	Dir     string
	Blobs   *blob.Store
	Journal *journal.Journal
	Bin     *trash.Bin

	keepers  []Keeper
	sweeping sync.Mutex
	wake     chan struct{}
	stop     context.CancelFunc
	sweeper  sync.WaitGroup
}

// Open returns the store in dir, once it has settled the changes that a crash left half made.
func Open(dir string) (_ *Store, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	s := &Store{wake: make(chan struct{}, 1), stop: func() {}}
	if s.Dir, err = paths.Canonical(dir); err != nil {
		return nil, err
	}
	if s.Blobs, err = blob.Open(filepath.Join(s.Dir, "blobs")); err != nil {
		return nil, err
	}
	if s.Journal, err = journal.Open(s.Dir, s.Blobs); err != nil {
		return nil, err
	}
	// One tree that cannot be written to must not keep the host from serving the rest.
	if err := s.Journal.Recover(); err != nil {
		slog.Error("could not settle a change that was cut short", "error", err)
	}
	s.Bin, err = trash.Open(filepath.Join(s.Dir, "trash"))
	return s, err
}

// StartSweeping sweeps in the background, now and every few hours. It takes all the keepers
// at once, since a sweep without one would remove its blobs. They are asked in order.
func (s *Store) StartSweeping(keepers ...Keeper) {
	s.keepers = keepers
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.sweeper.Go(func() {
		for ctx.Err() == nil {
			if err := s.Sweep(ctx, time.Now()); err != nil && ctx.Err() == nil {
				slog.Warn("could not drop old checkpoints, snapshots or patches", "error", err)
			}
			select {
			case <-time.After(sweepInterval):
			case <-s.wake:
			case <-ctx.Done():
			}
		}
	})
}

// SweepSoon asks for a sweep, and does not wait for it.
func (s *Store) SweepSoon() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Sweep drops what is too old at now, and the blobs that nothing needs any more.
func (s *Store) Sweep(ctx context.Context, now time.Time) error {
	s.sweeping.Lock()
	defer s.sweeping.Unlock()
	return s.Blobs.Collect(ctx, func(marks *blob.Marks) (err error) {
		// After an error no blob goes, since a record that cannot be read may need any of them.
		for _, keeper := range s.keepers {
			err = errors.Join(err, keeper.Sweep(ctx, now, marks))
		}
		return err
	})
}

// Close stops the work in the background. The next Open takes it up again.
func (s *Store) Close() {
	s.stop()
	s.sweeper.Wait()
	s.Bin.Close()
}
