package patch

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/recoup/recoup/services/executor/internal/layout"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
)

const (
	day         = 24 * time.Hour
	scratchLife = 2 * day
	recordLife  = 14 * day
)

// Sweep implements store.Keeper. While work is in flight it drops nothing. It does not
// queue for the lock, since a rollback would then queue behind it.
func (s *Server) Sweep(_ context.Context, now time.Time, marks *blob.Marks) error {
	if !s.inFlight.TryLock() {
		return s.sweepRecords(time.Time{}, marks)
	}
	defer s.inFlight.Unlock()
	return errors.Join(s.copies.Sweep(now.Add(-scratchLife)), s.sweepRecords(now.Add(-recordLife), marks))
}

func (s *Server) sweepRecords(cutoff time.Time, marks *blob.Marks) error {
	ofSnapshots, err := s.snapshots.Sweep(cutoff)
	if err != nil {
		return err
	}
	// Patches go before their journals, which keep them from being applied twice.
	ofPatches, err := s.sweepPatches(cutoff)
	if err != nil {
		return err
	}
	ofJournals, err := s.journal.Sweep(cutoff)
	for _, sum := range slices.Concat(ofSnapshots, ofPatches, ofJournals) {
		marks.Keep(sum)
	}
	return err
}

// DropSnapshots drops the snapshots of worktrees that have been removed, to which
// nothing can be restored. Their checkpoints have the same files.
func (s *Server) DropSnapshots(worktrees []layout.Source) error {
	var roots []string
	for _, source := range worktrees {
		roots = append(roots, source.Root)
	}
	dropped, err := s.snapshots.DropOf(roots)
	if dropped {
		s.store.SweepSoon()
	}
	return err
}

// DropUsedCopies drops the scratch copies that were kept for a workspace that has been removed.
func (s *Server) DropUsedCopies(l layout.Layout) {
	s.copies.DropUsed(l.Directory)
	for _, source := range l.Worktrees() {
		s.copies.DropUsed(source.Root)
	}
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
