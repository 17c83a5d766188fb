package turn

import (
	"context"
	"fmt"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/recoup/recoup/internal/control/durable"
	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/control/records"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// step is one try at one of the workflow's steps.
type step struct {
	*execution
	name string
	host *hostclient.Host
	// task is as the step found it, or last changed it.
	task *pb.Task
}

func (e *execution) begin(ctx context.Context, name string) (s *step, err error) {
	trace.SpanFromContext(ctx).SetAttributes(attribute.String("recoup.task_id", e.TaskID))
	s = &step{execution: e, name: name}
	if s.task, err = e.store.Get(ctx, e.TaskID); err != nil {
		return nil, err
	}
	s.host, err = e.hosts.Dial(s.task.GetSpec().GetHost())
	return s, err
}

func (s *step) untilStopped(ctx context.Context) (context.Context, context.CancelFunc) {
	return s.store.Until(ctx, s.TaskID, (*pb.Task).GetStopping, errStopping)
}

// key names one part of this step, in this turn.
func (s *step) key(part string) string { return fmt.Sprintf("%d/%s/%s", s.Turn, s.name, part) }

func (s *step) change(ctx context.Context, mark records.Mark, change func(task.Change)) error {
	// What has happened on the host belongs in the history, stopped or not.
	t, err := s.store.Change(context.WithoutCancel(ctx), s.TaskID, mark, change)
	if err == nil {
		s.task = t
	}
	return err
}

// once makes a change that a repeat of the step must not make again.
func (s *step) once(ctx context.Context, part string, change func(task.Change)) error {
	return s.change(ctx, records.Once(s.key(part)), change)
}

// note tells the user, once, why the step waits.
func (s *step) note(ctx context.Context, text string) error {
	return s.once(ctx, "note", func(c task.Change) { c.Note(text) })
}

// operation names the step's work on the host, from where its record has come to.
func (s *step) operation(ctx context.Context) (*hostv1.Operation, error) {
	cursor, err := s.store.Position(ctx, s.TaskID, s.key("progress"))
	return &hostv1.Operation{Owner: s.owner(), Name: s.name, Cursor: cursor, EnvironmentId: s.task.GetEnvironmentId(), TaskId: s.TaskID}, err
}

// record stores activity and its cursor together, so there is no gap and no repeat.
func (s *step) record(ctx context.Context, p *hostv1.Progress) error {
	return s.change(ctx, records.Mark{Name: s.key("progress"), Position: p.GetCursor()}, func(c task.Change) { c.Observe(p.GetActivities()) })
}

func (s *step) awaitEnvironment(ctx context.Context) error {
	if err := s.change(ctx, records.Mark{}, func(c task.Change) { c.Task.WaitingForEnvironment = true }); err != nil {
		return err
	}
	return durable.Pause(func(ctx context.Context) error {
		_, err := s.store.Await(ctx, s.TaskID, func(t *pb.Task) bool { return !t.GetWaitingForEnvironment() || t.GetStopping() })
		return err
	})
}
