package jobs

import (
	"context"

	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/control/records"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
)

func wake(ctx context.Context, s *step) error { return s.change(ctx, task.JobTx.Wake) }

// openSession has the executor adopt the workspace, and brings the agent up unless
// the turn is a retry that begins at the gate.
func openSession(ctx context.Context, s *step) error {
	if _, err := s.host.Workspace.AdoptLayout(ctx, task.Adoption(s.task)); err != nil {
		return err
	}
	prompt, err := s.prompt(ctx)
	if err != nil {
		return err
	}
	if prompt == "" {
		return s.change(ctx, task.JobTx.SessionSkipped)
	}
	if _, err := task.BudgetLeft(s.task); err != nil {
		return err
	}
	if err := s.change(ctx, task.JobTx.StartSession); err != nil {
		return err
	}
	op, record, err := s.operation(ctx, "open_session")
	if err != nil {
		return err
	}
	req := &executorv1.OpenSessionRequest{Operation: op, Session: task.Session(s.task), HeedKnownLimit: task.HeedsKnownLimit(s.task, s.job)}
	opened, err := hostclient.Follow(ctx, s.host.Sessions.OpenSession, req, record)
	if err != nil {
		return err
	}
	return s.change(ctx, func(tx task.JobTx) { tx.SessionOpened(opened) })
}

// converse sends the prompt, or attaches to the turn that it began, and records the turn to its end.
func converse(ctx context.Context, s *step) error {
	prompt, err := s.prompt(ctx)
	if err != nil {
		return err
	}
	op, record, err := s.operation(ctx, "turn")
	if err != nil {
		return err
	}
	// Ignore the error: a turn that has spent the rest is under way, and its host stops it.
	budget, _ := task.BudgetLeft(s.task)
	req := &executorv1.RunTurnRequest{
		Operation:  op,
		Session:    task.Session(s.task),
		Prompt:     prompt,
		TurnNumber: s.task.GetTurnNumber(),
		KeepsGoing: s.task.GetSpec().GetKeepGoing() != nil,
		BudgetUsd:  budget,
	}
	result, err := hostclient.Follow(ctx, s.host.Sessions.RunTurn, req, record)
	if err != nil {
		return err
	}
	return s.change(ctx, func(tx task.JobTx) { tx.TurnEnded(result) })
}

func (s *step) prompt(ctx context.Context) (string, error) {
	var openings []*pb.TaskEvent
	for _, turn := range task.TurnsToSend(s.task) {
		opening, err := s.store.Opening(ctx, s.taskID, turn)
		if err != nil {
			return "", err
		}
		openings = append(openings, opening)
	}
	return task.PromptText(s.task, openings), nil
}

// inspect asks what the turn has made of its repositories.
func inspect(ctx context.Context, s *step) error {
	inspect := s.host.Inspect
	if s.task.GetSpec().GetGate() != nil {
		inspect = s.host.InspectWithTrees // A landing need then not run the gate on the same files again.
	}
	states, err := inspect(ctx, s.task.GetSources(), s.environmentID())
	if err != nil {
		return err
	}
	return s.change(ctx, func(tx task.JobTx) { tx.Inspected(states) })
}

func runGate(ctx context.Context, s *step) error {
	if task.IsLanding(s.job) {
		if err := s.checkUnchanged(ctx); err != nil {
			return err
		}
	}
	op, record, err := s.operation(ctx, "gate")
	if err != nil {
		return err
	}
	op.EnvironmentId = s.task.GetEnvironmentId() // Whoever asks for a sync may be outside the task's virtualenv.
	result, err := hostclient.Follow(ctx, s.host.Commands.RunCommand,
		&executorv1.RunCommandRequest{Operation: op, Command: s.task.GetSpec().GetGate(), Directory: s.task.GetGatePath()}, record)
	if err != nil {
		return err
	}
	return s.change(ctx, func(tx task.JobTx) { tx.Checked(result) })
}

// runBaseGate runs the gate on the commits that the task's work stands on.
func runBaseGate(ctx context.Context, s *step) error {
	checkouts, err := s.checkouts(ctx, func(_ *materializerv1.Source, state *materializerv1.SourceState) string {
		return state.GetCheckout().GetMergeBase()
	})
	if err != nil {
		return err
	}
	if err := s.changeAt(ctx, records.Once(s.markName("base_gate/note")), func(tx task.JobTx) { tx.Note("Looking at the gate on the base.") }); err != nil {
		return err
	}
	op, _, err := s.operation(ctx, "base_gate")
	if err != nil {
		return err
	}
	op.EnvironmentId = s.task.GetEnvironmentId()
	root, isRoot := task.TreeToCopy(s.task)
	result, err := hostclient.Follow(ctx, s.host.Commands.RunBaseGate, &executorv1.RunBaseGateRequest{
		Operation: op,
		Gate:      s.task.GetSpec().GetGate(),
		Root:      root,
		Directory: s.task.GetGatePath(),
		Checkouts: checkouts,
		CutLinks:  isRoot,
		// A person who retries may have mended what made the base red, outside its commits.
		Again: s.job.GetOrigin() == pb.JobOrigin_JOB_ORIGIN_RETRY && !s.job.GetTurn().GetAutomatic(),
	}, hostclient.Ignore)
	if err != nil {
		return err
	}
	return s.change(ctx, func(tx task.JobTx) { tx.BaseChecked(result) })
}
