package turn

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/recoup/recoup/internal/apierr"
	"github.com/recoup/recoup/internal/commands"
	"github.com/recoup/recoup/internal/durable"
	"github.com/recoup/recoup/internal/hostclient"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
)

func materialize(ctx context.Context, s *step) (pb.TaskState, error) {
	op, err := s.operation(ctx)
	if err != nil {
		return 0, err
	}
	workspace, err := hostclient.Follow(ctx, s.host.Materializer.Materialize,
		&materializerv1.MaterializeRequest{Operation: op, TaskId: s.TaskID, Title: s.task.GetTitle(), Sources: s.task.GetSources()}, s.record)
	if err != nil {
		return 0, err
	}
	return task.Launching, s.once(ctx, "done", func(c task.Change) { c.Materialize(workspace) })
}

// lease is where a prompt queues while its workspace is frozen.
func lease(ctx context.Context, s *step) (pb.TaskState, error) {
	req := &executorv1.AcquireLeaseRequest{LeaseId: s.id(), Kind: executorv1.LeaseKind_LEASE_KIND_TURN, Paths: []string{s.task.GetWorkspacePath()}}
	_, err := s.host.Workspace.AcquireLease(ctx, req)
	if !apierr.Is(err, apierr.WorkspaceBusy) {
		return task.Launching, err
	}
	if err := s.note(ctx, "The prompt waits: "+apierr.From(err).Message+"."); err != nil {
		return 0, err
	}
	req.WaitFor = []executorv1.LeaseKind{executorv1.LeaseKind_LEASE_KIND_TURN, executorv1.LeaseKind_LEASE_KIND_FREEZE}
	return 0, s.pause(func(ctx context.Context) { _, _ = s.host.Workspace.AcquireLease(ctx, req) })
}

// pause waits, untraced, until wait returns or the task is stopped. The step
// then runs again, and meets for itself whatever ended the wait.
func (s *step) pause(wait func(context.Context)) error {
	return durable.Pause(func(ctx context.Context) error {
		live, cancel := s.untilStopped(ctx)
		defer cancel()
		wait(live)
		return ctx.Err()
	})
}

func (s *step) session() *executorv1.Session {
	spec := s.task.GetSpec()
	return &executorv1.Session{
		Id: s.TaskID, Agent: spec.GetAgent(), Permissions: spec.GetPermissions(), Gate: spec.GetGate(), Directory: s.task.GetWorkspacePath(),
	}
}

func openSession(ctx context.Context, s *step) (pb.TaskState, error) {
	op, err := s.operation(ctx)
	if err != nil {
		return 0, err
	}
	if _, err := hostclient.Follow(ctx, s.host.Sessions.OpenSession, &executorv1.OpenSessionRequest{Operation: op, Session: s.session()}, s.record); err != nil {
		return 0, err
	}
	return task.Running, s.once(ctx, "done", func(c task.Change) { c.Enter(task.Running) })
}

var errQuestionsChanged = errors.New("a question was asked or settled")

// converse follows the turn. While a question is open it does so untraced,
// since no span may cover a wait for a person.
func converse(ctx context.Context, s *step) (pb.TaskState, error) {
	err := s.followTurn(ctx, func() bool { return len(s.task.GetQuestions()) > 0 })
	if errors.Is(err, errQuestionsChanged) {
		return 0, s.pause(func(ctx context.Context) {
			_ = s.followTurn(ctx, func() bool { return len(s.task.GetQuestions()) == 0 })
		})
	}
	if s.task.GetSpec().GetGate() == nil {
		return task.Completed, err
	}
	return task.Checking, err
}

// followTurn records the turn until it ends, or until enough holds after a batch.
func (s *step) followTurn(ctx context.Context, enough func() bool) error {
	prompt, err := s.prompt(ctx)
	if err != nil {
		return err
	}
	op, err := s.operation(ctx)
	if err != nil {
		return err
	}
	_, err = hostclient.Follow(ctx, s.host.Sessions.RunTurn, &executorv1.RunTurnRequest{Operation: op, Session: s.session(), Prompt: prompt},
		func(ctx context.Context, p *hostv1.Progress) error {
			if err := s.record(ctx, p); err != nil || !enough() {
				return err
			}
			return errQuestionsChanged
		})
	return err
}

// prompt returns the turn's prompt, after any that the agent never got.
func (s *step) prompt(ctx context.Context) (string, error) {
	var texts []string
	for _, turn := range append(slices.Clone(s.task.GetUnsentTurns()), s.Turn) {
		text, err := s.store.Prompt(ctx, s.TaskID, turn)
		if err != nil {
			return "", err
		}
		texts = append(texts, text)
	}
	return strings.Join(slices.Compact(texts), "\n\n"), nil
}

func check(ctx context.Context, s *step) (pb.TaskState, error) {
	if err := s.once(ctx, "start", func(c task.Change) { c.Enter(task.Checking) }); err != nil {
		return 0, err
	}
	op, err := s.operation(ctx)
	if err != nil {
		return 0, err
	}
	result, err := hostclient.Follow(ctx, s.host.Commands.RunCommand,
		&executorv1.RunCommandRequest{Operation: op, Command: s.task.GetSpec().GetGate(), Directory: s.task.GetWorkspacePath()}, s.record)
	if err != nil {
		return 0, err
	}
	next := task.Recovering
	if commands.Passed(result) {
		next = task.Completed
	}
	return next, s.once(ctx, "done", func(c task.Change) { c.Check(result) })
}

// release ends the turn's hold on the host. Its work goes first: nothing may
// still be writing when the lease is gone.
func release(ctx context.Context, s *step) error {
	if err := s.host.EndOperations(ctx, s.id()); err != nil {
		return err
	}
	if s.task.GetStopping() && s.task.GetCurrentTurn() == s.Turn {
		if _, err := s.host.Sessions.CloseSession(ctx, &executorv1.CloseSessionRequest{SessionId: s.TaskID}); err != nil {
			return err
		}
	}
	_, err := s.host.Workspace.ReleaseLease(ctx, &executorv1.ReleaseLeaseRequest{LeaseId: s.id()})
	return err
}

// finish records how the turn ended, and begins the next.
func (o outcome) finish(ctx context.Context, s *step) error {
	if err := s.once(ctx, "done", func(c task.Change) { c.Finish(o.Next, o.Fault, time.Now()) }); err != nil {
		return err
	}
	return s.Start(s.task)
}
