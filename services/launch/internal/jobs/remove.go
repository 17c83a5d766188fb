package jobs

import (
	"context"

	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
	"github.com/recoup/recoup/services/launch/internal/transfer"
)

// removal is what a detach or a removal takes away.
type removal struct {
	// source is nil for the whole task.
	source *materializerv1.Source
	force  bool
}

func (s *step) removal() (removal, error) {
	detach := s.job.GetDetach()
	if detach == nil {
		return removal{force: s.job.GetRemove().GetForce()}, nil
	}
	source, err := task.FindSource(s.task, detach.GetSourceId())
	return removal{source: source, force: detach.GetForce()}, err
}

// checkRemoval refuses what would lose work, while the agent is still left alone.
func checkRemoval(ctx context.Context, s *step) error {
	r, err := s.removal()
	if err != nil {
		return err
	}
	if err := s.checkPulled(ctx, r); err != nil {
		return err
	}
	if err := s.removeSources(ctx, "check", r, true); err != nil {
		return err
	}
	return s.change(ctx, task.JobTx.RemovalChecked)
}

// remove stops the agent first. What that had left running could still write, so the host checks again.
func remove(ctx context.Context, s *step) error {
	r, err := s.removal()
	if err != nil {
		return err
	}
	if err := s.closeSession(ctx); err != nil {
		return err
	}
	if err := s.removeSources(ctx, "remove", r, false); err != nil {
		return err
	}
	if r.source != nil {
		return s.change(ctx, func(tx task.JobTx) { tx.Detached(r.source) })
	}
	return s.change(ctx, task.JobTx.Removed)
}

// checkPulled refuses to leave commits in a container, where no later check looks, or to remove it with them.
func (s *step) checkPulled(ctx context.Context, r removal) error {
	if r.force || !s.host.IsDisposable() || s.task.GetRootPath() == "" {
		return nil
	}
	going := s.task.GetSources()
	if r.source != nil {
		going = []*materializerv1.Source{r.source}
	}
	for _, source := range going {
		saved, err := transfer.IsSaved(ctx, s.host, source, s.environmentID())
		if err != nil {
			return err
		}
		if !saved {
			return apierr.New(apierr.WouldLoseWork,
				"nothing was removed, because the work in %s would go with the container; pull or push it, or give --force", sources.Name(source))
		}
	}
	return nil
}

func (s *step) removeSources(ctx context.Context, name string, r removal, validateOnly bool) error {
	op, record, err := s.operation(ctx, name)
	if err != nil {
		return err
	}
	req := &materializerv1.RemoveSourcesRequest{Operation: op, Owner: task.Owner(s.task), Sources: s.task.GetSources(), Force: r.force, ValidateOnly: validateOnly}
	if r.source != nil {
		req.SourceIds = []string{r.source.GetId()}
	}
	if !r.force {
		// Ignore the error: without the list, the host takes what the gate built for the user's, and refuses.
		built, _ := s.host.Workspace.ListGateOutput(ctx, &executorv1.ListGateOutputRequest{WorkspaceId: s.taskID, EnvironmentId: s.environmentID()})
		req.GateOutput = built.GetPaths()
	}
	_, err = hostclient.Follow(ctx, s.host.Materializer.RemoveSources, req, record)
	return err
}
