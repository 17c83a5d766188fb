package patch

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/recoup/recoup/services/executor/internal/patch/blob"
)

const (
	day         = 24 * time.Hour
	scratchLife = 2 * day
	recordLife  = 14 * day
)

func (s *Server) startSweeping() {
	ctx, stop := context.WithCancel(context.Background())
	s.stopSweeping = stop
	wait := s.sweepIfIdle(time.Now())
	s.sweeper.Go(func() {
		for {
			select {
			case now := <-time.After(wait):
				wait = s.sweepIfIdle(now)
			case <-ctx.Done():
				return
			}
		}
	})
}

// sweepIfIdle returns how long to wait for the next sweep. It does not queue for
// the lock, since a rollback would then queue behind it.
func (s *Server) sweepIfIdle(now time.Time) time.Duration {
	if !s.inFlight.TryLock() {
		return time.Minute
	}
	defer s.inFlight.Unlock()
	if err := errors.Join(s.copies.Sweep(now.Add(-scratchLife)), s.sweepRecords(now.Add(-recordLife))); err != nil {
		slog.Warn("could not drop old snapshots, patches or scratch copies", "error", err)
	}
	return day
}

func (s *Server) sweepRecords(cutoff time.Time) error {
	ofSnapshots, err := s.snapshots.Sweep(cutoff)
	if err != nil {
		return err // A record that cannot be read may need any of the blobs.
	}
	// Patches go before their journals, which keep them from being applied twice.
	ofPatches, err := s.sweepPatches(cutoff)
	if err != nil {
		return err
	}
	ofJournals, err := s.journal.Sweep(cutoff)
	if err != nil {
		return err
	}
	return s.blobs.Sweep(cutoff, slices.Concat(ofSnapshots, ofPatches, ofJournals))
}

func (s *Server) sweepPatches(cutoff time.Time) (inUse []blob.Sum, err error) {
	err = s.patches.Each(func(id string, p *stored, saved time.Time) error {
		if saved.Before(cutoff) {
			return s.patches.Remove(id)
		}
		inUse = append(inUse, p.Diff)
		for _, c := range p.Changes {
			inUse = append(inUse, c.Before.Sum, c.After.Sum)
		}
		return nil
	})
	return inUse, err
}
