package saga

import (
	"context"
	"fmt"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/recoup/recoup/internal/control/durable"
	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/control/records"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
	"github.com/recoup/recoup/services/recovery/internal/run"
	"github.com/recoup/recoup/services/recovery/internal/store"
)

// step is one try at one of the workflow's steps.
type step struct {
	store *store.Store
	host  *hostclient.Host
	name  string
	// run is as the step found it, or last changed it.
	run     *pb.Run
	attempt int32
}

func (e *execution) begin(ctx context.Context, name string) (s *step, err error) {
	trace.SpanFromContext(ctx).SetAttributes(attribute.String("recoup.run_id", e.id), attribute.Int("recoup.attempt", int(e.attempt)))
	s = &step{store: e.store, name: name, attempt: e.attempt, run: e.left}
	if s.run == nil {
		if s.run, err = e.store.Get(ctx, e.id); err != nil {
			return s, err
		}
	}
	s.host, err = e.hosts.Dial(s.run.GetTarget().GetHost())
	return s, err
}

func (s *step) id() string { return s.run.GetAttemptId() }

// key names one part of this step, in this attempt.
func (s *step) key(part string) string { return fmt.Sprintf("%s-%d-%s", s.name, s.attempt, part) }

// change writes the step's result, once.
func (s *step) change(ctx context.Context, change func(*run.Change)) error {
	return s.changePart(ctx, "done", change)
}

func (s *step) changePart(ctx context.Context, part string, change func(*run.Change)) error {
	// What has happened on the host belongs in the ledger, cancelled or not.
	r, err := s.store.Change(context.WithoutCancel(ctx), s.id(), records.Once(s.key(part)), change)
	if err == nil {
		s.run = r
	}
	return err
}

// operation names work on the host, and returns the function that records its progress.
func (s *step) operation(ctx context.Context, part string) (*hostv1.Operation, func(context.Context, *hostv1.Progress) error, error) {
	name := s.key(part)
	cursor, err := s.store.Position(ctx, s.id(), name)
	op := &hostv1.Operation{
		Owner: s.id(), Name: name, Cursor: cursor,
		EnvironmentId: s.run.GetTarget().GetEnvironmentId(), TaskId: s.run.GetTaskId(),
	}
	return op, func(ctx context.Context, p *hostv1.Progress) error { return s.store.AddProgress(ctx, s.id(), name, p) }, err
}

// awaitEnvironment says that the run waits, and pauses it for as long as it
// would wait for a person to confirm.
func (s *step) awaitEnvironment(ctx context.Context) error {
	if _, err := s.store.Change(ctx, s.id(), records.Mark{}, func(c *run.Change) { c.Run.WaitingForEnvironment = c.Run.GetEnding() == nil }); err != nil {
		return err
	}
	return durable.Pause(func(ctx context.Context) error {
		limited, cancel := context.WithTimeout(ctx, s.run.GetPolicy().GetConfirmTimeout().AsDuration())
		defer cancel()
		_, err := s.store.Await(limited, s.id(), func(r *pb.Run) bool { return !r.GetWaitingForEnvironment() })
		if ctx.Err() == nil && limited.Err() != nil {
			_, err = s.store.Change(ctx, s.id(), records.Mark{}, func(c *run.Change) { c.Cancel("nobody supplied the environment after the host's restart") })
		}
		return err
	})
}
