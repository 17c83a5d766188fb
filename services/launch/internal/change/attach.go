package change

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/launch/internal/carry"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// Attach validates, leases, stages, has the executor adopt, and publishes. It
// returns the sources that were new.
func (all *Changes) Attach(ctx context.Context, call Call, req *pb.AttachSourcesRequest) (t *pb.Task, added []*materializerv1.Source, err error) {
	rows, secrets, err := task.NewSources(req.GetSources())
	if slices.ContainsFunc(rows, func(row *materializerv1.Source) bool { return row.GetDirectory() != "" }) {
		err = apierr.Invalid("a task's directory is chosen when it starts; attach the source without one")
	}
	if err == nil && req.GetForAgent() {
		err = task.CheckAllowed(call.Task, rows)
	}
	if err != nil {
		return nil, nil, err
	}
	call.Environment = hostclient.WithVariables(call.Environment, secrets)
	t, err = all.run(ctx, call, func(ctx context.Context, c *change) error {
		if err := carry.Check(c.host, rows); err != nil {
			return err
		}
		if err := c.lease(ctx, req.GetWait(), req.GetLive()); err != nil {
			return err
		}
		if c.Task.GetRootPath() == "" {
			return apierr.New(apierr.WrongState, "the task has no workspace to attach to; get it launched first")
		}
		var heals []*commonv1.Activity
		record := func(ctx context.Context, p *hostv1.Progress) error {
			for _, a := range p.GetActivities() {
				if a.GetHeal() != nil {
					heals = append(heals, a)
				}
			}
			return c.report(ctx, p)
		}
		rows, err := carry.Out(ctx, c.host, rows, func(name string) (*hostv1.Operation, func(context.Context, *hostv1.Progress) error, error) {
			return c.operation(name), record, nil
		})
		if err != nil {
			return err
		}
		staged, err := hostclient.Follow(ctx, c.host.Materializer.StageSources, &materializerv1.StageSourcesRequest{
			Operation: c.operation("stage"), Owner: task.Owner(c.Task), Sources: rows, Existing: c.Task.GetSources(),
		}, record)
		if added = staged.GetSources(); len(added) == 0 {
			return err
		} else if len(added)+len(c.Task.GetSources()) > sources.Max {
			return apierr.Invalid("a task has at most %d sources; detach some first", sources.Max)
		}
		attach := func(change task.Change) {
			change.Observe(heals)
			change.Attach(added, req.GetLive() || c.host.IsRemote())
		}
		if err := c.adopt(ctx, attach); err != nil {
			return err
		}
		return c.publish(ctx, attach)
	})
	return t, added, err
}

// adopt has the executor take the workspace as a change would leave it, and moves
// an agent that is running.
func (c *change) adopt(ctx context.Context, change func(task.Change)) error {
	next := proto.CloneOf(c.Task)
	change(task.Change{Task: next, Append: func(*pb.TaskEvent) int64 { return 0 }})
	if _, err := c.host.Workspace.AdoptLayout(ctx, task.Adoption(next)); err != nil || next.GetWorkspacePath() == c.Task.GetWorkspacePath() {
		return err
	}
	// The agent keeps the task's variables, whoever is attaching.
	op := c.operation("open_session")
	op.EnvironmentId = c.Task.GetEnvironmentId()
	opened, err := hostclient.Follow(ctx, c.host.Sessions.OpenSession, &executorv1.OpenSessionRequest{Operation: op, Session: task.Session(next), OnlyIfRunning: true}, c.report)
	if apierr.Is(err, apierr.EnvironmentMissing) {
		return nil // The host has restarted, so no agent runs.
	}
	c.movedAgent = opened.GetRunning() || err != nil
	return err
}
