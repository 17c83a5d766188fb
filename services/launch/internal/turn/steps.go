package turn

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/control/durable"
	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/control/records"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
	"github.com/recoup/recoup/internal/server/rpc"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/launch/internal/carry"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// materialize makes or reconciles the workspace, while the agent installs.
func materialize(ctx context.Context, s *step) (pb.TaskState, error) {
	op, err := s.operation(ctx)
	if err != nil {
		return 0, err
	}
	ahead := proto.CloneOf(op)
	ahead.Name = "prepare_agent"
	if _, err := s.host.Sessions.PrepareAgent(ctx, &executorv1.PrepareAgentRequest{Operation: ahead, Agent: s.task.GetSpec().GetAgent()}); err != nil {
		return 0, err
	}
	rows, err := carry.Out(ctx, s.host, s.task.GetSources(), func(name string) (*hostv1.Operation, func(context.Context, *hostv1.Progress) error, error) {
		part := *s
		part.name = name
		op, err := part.operation(ctx)
		return op, part.record, err
	})
	if err != nil {
		return 0, err
	}
	workspace, err := hostclient.Follow(ctx, s.host.Materializer.Materialize,
		&materializerv1.MaterializeRequest{Operation: op, Owner: task.Owner(s.task), Sources: rows}, s.record)
	if err != nil {
		return 0, err
	}
	return task.Launching, s.once(ctx, "done", func(c task.Change) { c.Materialize(workspace) })
}

// lease is where a prompt queues while its workspace is frozen or being changed,
// or its host is full. A first turn has nothing to lease until its workspace is made.
func lease(ctx context.Context, s *step) (pb.TaskState, error) {
	if s.task.GetRootPath() == "" {
		return task.Launching, nil
	}
	req := task.Lease(s.task, s.owner(), executorv1.LeaseKind_LEASE_KIND_TURN)
	req.RunsAgent = s.task.GetStage() == pb.Stage_STAGE_LAUNCH
	_, err := s.host.Workspace.AcquireLease(ctx, req)
	isFull := apierr.Is(err, apierr.HostFull)
	if err == nil && s.task.GetState() == task.Queued {
		return task.Launching, s.change(ctx, records.Mark{}, func(c task.Change) { c.Enter(task.Launching) })
	} else if !isFull && !apierr.Is(err, apierr.WorkspaceBusy) {
		return task.Launching, err
	}
	if err := s.once(ctx, enum.Name(apierr.From(err).Reason), func(c task.Change) {
		if c.Note("The prompt waits: " + apierr.From(err).Message + "."); isFull {
			c.Enter(task.Queued)
		}
	}); err != nil {
		return 0, err
	}
	req.WaitFor = []executorv1.LeaseKind{executorv1.LeaseKind_LEASE_KIND_TURN, executorv1.LeaseKind_LEASE_KIND_FREEZE, executorv1.LeaseKind_LEASE_KIND_CHANGE}
	return 0, s.pause(func(ctx context.Context) {
		// At the usual deadline of a call it would lose its place in line.
		ctx, cancel := context.WithTimeout(ctx, 24*time.Hour)
		defer cancel()
		_, _ = s.host.Workspace.AcquireLease(ctx, req)
	})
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

// openSession has the executor adopt the workspace, and brings the agent up unless
// the turn is a retry that begins at the gate.
func openSession(ctx context.Context, s *step) (pb.TaskState, error) {
	if _, err := s.host.Workspace.AdoptLayout(ctx, task.Adoption(s.task)); err != nil {
		return 0, err
	}
	if prompt, err := s.prompt(ctx); err != nil || prompt == "" {
		return task.Checking, err
	}
	if err := s.once(ctx, "start", task.Change.StartSession); err != nil {
		return 0, err
	}
	op, err := s.operation(ctx)
	if err != nil {
		return 0, err
	}
	opened, err := hostclient.Follow(ctx, s.host.Sessions.OpenSession, &executorv1.OpenSessionRequest{Operation: op, Session: task.Session(s.task)}, s.record)
	if err != nil {
		return 0, err
	}
	return task.Running, s.once(ctx, "done", func(c task.Change) { c.OpenSession(opened.GetAgentInfo(), opened.GetModel()) })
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
	result, err := hostclient.Follow(ctx, s.host.Sessions.RunTurn, &executorv1.RunTurnRequest{Operation: op, Session: task.Session(s.task), Prompt: prompt},
		func(ctx context.Context, p *hostv1.Progress) error {
			if err := s.record(ctx, p); err != nil || !enough() {
				return err
			}
			return errQuestionsChanged
		})
	if err != nil || !result.GetDidNothing() {
		return err
	}
	return s.once(ctx, "did_nothing", func(c task.Change) { c.Task.DidNothing = true })
}

// goOn is for a turn that was cut off. Its own prompt is never sent twice.
const goOn = "Your last turn was cut off. Go on from where you were."

// prompt returns the turn's prompt, after any that the agent never got. It is
// empty for a retry of the gate.
func (s *step) prompt(ctx context.Context) (string, error) {
	var texts []string
	for _, turn := range append(slices.Clone(s.task.GetUnsentTurns()), s.Turn) {
		opening, err := s.store.Opening(ctx, s.TaskID, turn)
		if err != nil {
			return "", err
		}
		if opening.GetAction() == nil {
			texts = append(texts, opening.GetPrompt())
		} else if opening.GetAction().GetStage() == pb.Stage_STAGE_TURN {
			texts = append(texts, goOn)
		}
	}
	return strings.Join(slices.Compact(texts), "\n\n"), nil
}

// check makes sure that the turn has left its repositories whole, and runs the gate.
func check(ctx context.Context, s *step) (pb.TaskState, error) {
	if err := s.inspect(ctx); err != nil || s.task.GetSpec().GetGate() == nil {
		return task.Completed, err
	}
	op, err := s.operation(ctx)
	if err != nil {
		return 0, err
	}
	result, err := hostclient.Follow(ctx, s.host.Commands.RunCommand,
		&executorv1.RunCommandRequest{Operation: op, Command: s.task.GetSpec().GetGate(), Directory: s.task.GetGatePath()}, s.record)
	if err != nil {
		return 0, err
	}
	next := task.Recovering
	if commands.Passed(result) {
		next = task.Completed
	}
	return next, s.once(ctx, "done", func(c task.Change) { c.Check(result) })
}

// inspect ends the agent's part of the turn. It fails if a repository is amid a merge
// or the like, or cannot be read, and a retry then looks again.
func (s *step) inspect(ctx context.Context) error {
	// After a restart the gate may be running, and what it is doing with git is no fault of the turn's.
	if begun, err := s.store.Position(ctx, s.TaskID, s.key("start")); begun > 0 || err != nil {
		return err
	}
	states, err := s.host.Inspect(ctx, s.task.GetSources(), s.task.GetEnvironmentId())
	if hostclient.IsOutOfReach(err) || ctx.Err() != nil {
		return err
	}
	if err = cmp.Or(err, task.CheckWhole(states)); err != nil {
		return cmp.Or(s.once(ctx, "refused", task.Change.EndConversation), err)
	}
	return s.once(ctx, "start", func(c task.Change) {
		c.EndConversation()
		c.FollowBranches(states)
		if c.Task.GetSpec().GetGate() != nil {
			c.Enter(task.Checking)
		}
	})
}

// publish lands the work of a turn that has ended green.
func publish(ctx context.Context, s *step) (pb.TaskState, error) {
	if _, err := lease(ctx, s); err != nil {
		return 0, err
	}
	op, err := s.operation(ctx)
	if err != nil {
		return 0, err
	}
	title := s.task.GetTitle()
	published, err := hostclient.Follow(ctx, s.host.Materializer.Publish, &materializerv1.PublishRequest{
		Operation: op, Sources: s.task.GetSources(),
		Publication: &materializerv1.Publication{CommitMessage: title, Push: true, PullRequestTitle: title, PullRequestOptional: true},
	}, s.record)
	if err != nil {
		return 0, err
	}
	return task.Completed, s.once(ctx, "done", func(c task.Change) { c.UpdateSources(published.GetSources()) })
}

// release ends the turn's hold on the host. Its work goes first: nothing may
// still be writing when the lease is gone.
func release(ctx context.Context, s *step) error {
	// With no workspace there is no lease either, so a host that was never reached is not waited for.
	if err := s.host.EndOperations(ctx, s.owner()); rpc.Transient(err) && s.task.GetRootPath() == "" {
		return nil
	} else if err != nil {
		return err
	}
	if s.task.GetStopping() && s.task.GetCurrentTurn() == s.Turn {
		if err := s.cancelExpectedRun(ctx); err != nil {
			return err
		}
		if _, err := s.host.Sessions.CloseSession(ctx, &executorv1.CloseSessionRequest{SessionId: s.TaskID}); err != nil {
			return err
		}
	}
	_, err := s.host.Workspace.ReleaseLease(ctx, &executorv1.ReleaseLeaseRequest{LeaseId: s.owner()})
	return err
}

// finish records how the turn ended, and begins the next.
func (o outcome) finish(ctx context.Context, s *step) error {
	end := task.Ending{State: o.Next, Fault: o.Fault}
	// GitHub is asked only where its answer could offer the action.
	if o.Next == task.Failed && s.task.GetStage() == pb.Stage_STAGE_LAUNCH && s.task.GetSpec().GetTerminalStep() != "" && o.Fault.GetCategory() != apierr.HostUnreachable {
		end.ReviewIsOver = task.ReviewIsOver(s.task, s.host.PullRequests(ctx, s.task.GetSources(), s.task.GetEnvironmentId()))
	}
	if err := s.once(ctx, "done", func(c task.Change) { c.Finish(s.Turn, end, time.Now()) }); err != nil {
		return err
	}
	return s.Start(s.task)
}
