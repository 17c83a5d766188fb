package jobs

import (
	"context"
	"errors"

	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/model/apierr"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
	"github.com/recoup/recoup/services/launch/internal/transfer"
)

// stage puts an attach's sources on disk. The release keeps them or takes them back, as the task's row then says.
func stage(ctx context.Context, s *step) error {
	if s.task.GetRootPath() == "" {
		return apierr.New(apierr.WrongState, "the task has no workspace to attach to; get it launched first")
	}
	sources, err := transfer.Out(ctx, s.host, s.job.GetAttach().GetSources(), s.operation)
	if err != nil {
		return err
	}
	op, record, err := s.operation(ctx, "stage")
	if err != nil {
		return err
	}
	staged, err := hostclient.Follow(ctx, s.host.Materializer.StageSources,
		&materializerv1.StageSourcesRequest{Operation: op, Owner: task.Owner(s.task), Sources: sources, Existing: s.task.GetSources()}, record)
	if err != nil {
		return err
	}
	return s.change(ctx, func(tx task.JobTx) { tx.Staged(staged.GetSources()) })
}

// adopt has the executor take the workspace as the attach will leave it, and then commits the attach.
func adopt(ctx context.Context, s *step) error {
	attach := s.job.GetAttach()
	stay := attach.GetLive() || s.host.IsRemote()
	attached := task.WithSources(s.task, attach.GetStaged(), stay)
	if _, err := s.host.Workspace.AdoptLayout(ctx, task.Adoption(attached)); err != nil {
		return err
	}
	if attached.GetWorkspacePath() != s.task.GetWorkspacePath() {
		if err := s.moveAgent(ctx, attached); err != nil {
			return err
		}
	}
	return s.change(ctx, func(tx task.JobTx) { tx.Adopted(stay) })
}

// moveAgent restarts an agent that is running, in the directory that it is to work in.
func (s *step) moveAgent(ctx context.Context, attached *pb.Task) error {
	op, record, err := s.operation(ctx, "open_session")
	if err != nil {
		return err
	}
	// The agent keeps the task's variables, whoever is attaching.
	op.EnvironmentId = s.task.GetEnvironmentId()
	opened, err := hostclient.Follow(ctx, s.host.Sessions.OpenSession,
		&executorv1.OpenSessionRequest{Operation: op, Session: task.Session(attached), OnlyIfRunning: true}, record)
	switch {
	case apierr.Is(err, apierr.EnvironmentMissing):
		return nil // The host has restarted, so no agent runs.
	case err == nil && !opened.GetRunning():
		return nil
	}
	if recordErr := s.change(ctx, task.JobTx.MovedAgent); recordErr != nil {
		return errors.Join(recordErr, err)
	}
	return err
}
