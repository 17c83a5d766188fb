package store

import (
	"context"
	"math"

	"github.com/recoup/recoup/internal/control/records"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
	"github.com/recoup/recoup/services/recovery/internal/run"
)

// Upgrade gives each open run that version 1 stored the progress that its ledger tells of.
func (s *Store) Upgrade(ctx context.Context) error {
	open, err := s.All(ctx, Runs(true, ""))
	if err != nil {
		return err
	}
	for _, r := range open {
		if r.GetProgress() != nil {
			continue
		}
		ledger, err := s.transitions(ctx, r.GetAttemptId())
		if err != nil {
			return err
		}
		if _, err := s.Change(ctx, r.GetAttemptId(), records.Mark{}, func(tx *run.Tx) { tx.Upgrade(ledger) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) transitions(ctx context.Context, id string) (all []pb.Transition, _ error) {
	for after := int64(0); ; {
		events, err := s.Events(ctx, id, after, math.MaxInt64)
		if len(events) == 0 {
			return all, err
		}
		for _, event := range events {
			if entry := event.GetEntry(); entry != nil {
				all = append(all, entry.GetTransition())
			}
			after = event.GetSequence()
		}
	}
}
