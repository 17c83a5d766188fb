package jobs

import (
	"cmp"
	"context"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
	"github.com/recoup/recoup/services/launch/internal/transfer"
)

// removal is what a detach or a removal takes away.
type removal struct {
	host          *hostclient.Host
	task          *pb.Task
	environmentID string
	// source is nil for the whole task.
	source *materializerv1.Source
	force  bool
}

func (s *step) removal() (r removal, err error) {
	r = removal{host: s.host, task: s.task, environmentID: s.environmentID(), force: s.job.GetRemove().GetForce()}
	if detach := s.job.GetDetach(); detach != nil {
		r.force = detach.GetForce()
		r.source, err = task.FindSource(s.task, detach.GetSourceId())
	}
	return r, err
}

// checkRemoval refuses what would lose work, while the agent is still left alone.
func checkRemoval(ctx context.Context, s *step) error {
	r, err := s.removal()
	if err != nil {
		return err
	}
	if err := r.checkPulled(ctx); err != nil {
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

// CheckRemoval says whether a task's removal would lose work. It is no job, and changes nothing.
func (r *Runner) CheckRemoval(ctx context.Context, t *pb.Task) error {
	if t.GetRootPath() == "" {
		return nil
	}
	host := r.hosts.Of(t.GetSpec().GetHost())
	check := removal{host: host, task: t, environmentID: t.GetEnvironmentId()}
	// With no variables named, the host uses its own: a reboot may have lost the task's.
	op := &hostv1.Operation{Owner: ids.New(), Name: "check", TaskId: t.GetId()}
	return host.Explain(host.WhileAnswering(ctx, func(ctx context.Context) error {
		if err := check.checkPulled(ctx); err != nil {
			return err
		}
		_, err := hostclient.Follow(ctx, host.Materializer.RemoveSources, check.request(ctx, op, true), hostclient.Ignore)
		endErr := host.EndOperations(ctx, op.GetOwner())
		return cmp.Or(err, endErr)
	}))
}

// checkPulled refuses to leave commits in a container, where no later check looks, or to remove it with them.
func (r removal) checkPulled(ctx context.Context) error {
	if r.force || !r.host.IsDisposable() || r.task.GetRootPath() == "" {
		return nil
	}
	going := r.task.GetSources()
	if r.source != nil {
		going = []*materializerv1.Source{r.source}
	}
	for _, source := range going {
		saved, err := transfer.IsSaved(ctx, r.host, source, r.environmentID)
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

func (r removal) request(ctx context.Context, op *hostv1.Operation, validateOnly bool) *materializerv1.RemoveSourcesRequest {
	req := &materializerv1.RemoveSourcesRequest{Operation: op, Owner: task.Owner(r.task), Sources: r.task.GetSources(), Force: r.force, ValidateOnly: validateOnly}
	if r.source != nil {
		req.SourceIds = []string{r.source.GetId()}
	}
	if !r.force {
		// Ignore the error: without the list, the host takes what the gate built for the user's, and refuses.
		built, _ := r.host.Workspace.ListGateOutput(ctx, &executorv1.ListGateOutputRequest{WorkspaceId: r.task.GetId(), EnvironmentId: r.environmentID})
		req.GateOutput = built.GetPaths()
	}
	return req
}

func (s *step) removeSources(ctx context.Context, name string, r removal, validateOnly bool) error {
	op, record, err := s.operation(ctx, name)
	if err != nil {
		return err
	}
	_, err = hostclient.Follow(ctx, s.host.Materializer.RemoveSources, r.request(ctx, op, validateOnly), record)
	return err
}
