package saga

import (
	"context"
	"fmt"

	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/control/records"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
	"github.com/recoup/recoup/services/recovery/internal/run"
	"github.com/recoup/recoup/services/recovery/internal/store"
)

// step is one try at one of the saga's steps.
type step struct {
	store *store.Store
	host  *hostclient.Host
	name  run.Step
	// run is as the step found it, or last changed it.
	run *pb.Run
}

func (s *step) id() string { return s.run.GetAttemptId() }

// attempt is the round of the fix loop, and 0 before it.
func (s *step) attempt() int32 { return run.Current(s.run).GetNumber() }

// change writes the step's result. It must be the last thing that a step does, since the
// run then calls for another.
func (s *step) change(ctx context.Context, change func(*run.Tx)) error {
	// What has happened on the host belongs in the ledger, cancelled or not.
	r, err := s.store.Change(context.WithoutCancel(ctx), s.id(), records.Mark{}, change)
	if err == nil {
		s.run = r
	}
	return err
}

// operation names one part of the step's work on the host, and returns the function that records its progress.
func (s *step) operation(ctx context.Context, part string) (*hostv1.Operation, func(context.Context, *hostv1.Progress) error, error) {
	name := fmt.Sprintf("%s-%d-%s", s.name, s.attempt(), part)
	cursor, err := s.store.Position(ctx, s.id(), name)
	op := &hostv1.Operation{
		Owner: s.id(), Name: name, Cursor: cursor,
		EnvironmentId: s.run.GetTarget().GetEnvironmentId(), TaskId: s.run.GetTaskId(), FirstPort: s.run.GetTarget().GetFirstPort(),
	}
	return op, func(ctx context.Context, p *hostv1.Progress) error { return s.store.AddProgress(ctx, s.id(), name, p) }, err
}
