package change

import (
	"context"

	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/launch/internal/carry"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// Detach removes one source. If it is cut short the row stays, and the next launch
// makes the source again.
func (all *Changes) Detach(ctx context.Context, call Call, req *pb.DetachSourceRequest) (*pb.Task, error) {
	return all.run(ctx, call, func(ctx context.Context, c *change) error {
		if err := c.lease(ctx, false, false); err != nil {
			return err
		}
		source, err := task.FindSource(c.Task, req.GetSource())
		if err != nil {
			return err
		}
		// Its branch would stay in the container, where no later check looks.
		if err := c.checkPulled(ctx, req.GetForce(), source); err != nil {
			return err
		}
		ctx, err = c.remove(ctx, req.GetForce(), source.GetId())
		if err != nil {
			return err
		}
		return c.publish(ctx, func(change task.Change) { change.Detach(source) })
	})
}

// Remove removes a task and its root.
func (all *Changes) Remove(ctx context.Context, call Call, force bool) (*pb.Task, error) {
	current, err := all.makeRoom(ctx, call, force)
	if err != nil {
		return nil, err
	}
	call.Task = current
	return all.run(ctx, call, func(ctx context.Context, c *change) error {
		// A task must not be kept for ever by a host that it never reached, or that is gone.
		if err := c.lease(ctx, false, false); err != nil && isUnreachable(err) && (force || c.Task.GetRootPath() == "") {
			return c.store.Delete(ctx, c.TaskID)
		} else if err != nil {
			return err
		}
		if err := c.checkPulled(ctx, force, c.Task.GetSources()...); err != nil {
			return err
		}
		ctx, err := c.remove(ctx, force)
		if err != nil {
			return err
		}
		return c.store.Delete(ctx, c.TaskID)
	})
}

// checkPulled refuses to remove a container with commits in it that are nowhere else.
func (c *change) checkPulled(ctx context.Context, force bool, going ...*materializerv1.Source) error {
	if force || !c.host.IsDisposable() || c.Task.GetRootPath() == "" {
		return nil
	}
	for _, source := range going {
		if saved, err := carry.IsSaved(ctx, c.host, source, c.EnvironmentID); err != nil {
			return err
		} else if !saved {
			return apierr.New(apierr.WouldLoseWork, "nothing was removed, because the work in %s would go with the container; pull or push it, or give --force", sources.Name(source))
		}
	}
	return nil
}

// remove returns a context that the caller's leaving no longer ends.
func (c *change) remove(ctx context.Context, force bool, sourceIDs ...string) (context.Context, error) {
	req := &materializerv1.RemoveSourcesRequest{
		Operation: c.operation("check"), Owner: task.Owner(c.Task), Sources: c.Task.GetSources(),
		SourceIds: sourceIDs, Force: force, ValidateOnly: true, GateOutput: c.gateOutput(ctx, force),
	}
	if _, err := hostclient.Follow(ctx, c.host.Materializer.RemoveSources, req, c.report); err != nil {
		return nil, err
	}
	// What the agent has left running could still write, so the check is made again without it.
	ctx = context.WithoutCancel(ctx)
	if _, err := c.host.Sessions.CloseSession(ctx, &executorv1.CloseSessionRequest{SessionId: c.TaskID}); err != nil {
		return nil, err
	}
	req.Operation, req.ValidateOnly, req.GateOutput = c.operation("remove"), false, c.gateOutput(ctx, force)
	_, err := hostclient.Follow(ctx, c.host.Materializer.RemoveSources, req, func(ctx context.Context, p *hostv1.Progress) error {
		_ = c.report(ctx, p) // The caller may have gone.
		return nil
	})
	return ctx, err
}

// gateOutput returns what the gate has built, which a removal may drop unasked.
func (c *change) gateOutput(ctx context.Context, force bool) [][]byte {
	if force {
		return nil
	}
	// Ignore the error: without the list, the removal takes those files for the user's and refuses.
	resp, _ := c.host.Workspace.ListGateOutput(ctx, &executorv1.ListGateOutputRequest{WorkspaceId: c.TaskID, EnvironmentId: c.EnvironmentID})
	return resp.GetPaths()
}
