package change

import (
	"context"

	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// Publish commits, pushes and opens pull requests.
func (all *Changes) Publish(ctx context.Context, call Call, publication *materializerv1.Publication) (*pb.Task, error) {
	if !publication.GetPush() && (publication.GetCommitMessage() == "" || publication.GetPullRequestTitle() != "") {
		return nil, apierr.Invalid("ask for a commit or a push; a pull request needs a push")
	}
	return all.run(ctx, call, func(ctx context.Context, c *change) error {
		if err := c.lease(ctx, false, false); err != nil {
			return err
		}
		if c.Task.GetRootPath() == "" {
			return apierr.New(apierr.WrongState, "the task has no workspace, and so no work; get it launched first")
		}
		if warning := task.PublishWarning(c.Task); warning != "" {
			if err := c.Report([]*commonv1.Activity{{Kind: &commonv1.Activity_Note{Note: warning}}}); err != nil {
				return err
			}
		}
		published, err := hostclient.Follow(ctx, c.host.Materializer.Publish,
			&materializerv1.PublishRequest{Operation: c.operation("publish"), Sources: c.Task.GetSources(), Publication: publication}, c.report)
		if err != nil {
			return err
		}
		return c.publish(ctx, func(change task.Change) { change.UpdateSources(published.GetSources()) })
	})
}
