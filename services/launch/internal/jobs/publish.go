package jobs

import (
	"context"

	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/control/records"
	"github.com/recoup/recoup/internal/model/apierr"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// publish commits, pushes and opens pull requests: as far as a caller asked, or all three after a green turn.
func publish(ctx context.Context, s *step) error {
	if s.task.GetRootPath() == "" {
		return apierr.New(apierr.WrongState, "the task has no workspace, and so no work; get it launched first")
	}
	publication := s.job.GetPublish().GetPublication()
	if task.IsLanding(s.job) {
		publication = &materializerv1.Publication{CommitMessage: task.CommitMessage(s.task, s.job), Whole: true}
	} else if task.IsTurn(s.job) {
		title := s.task.GetTitle()
		publication = &materializerv1.Publication{CommitMessage: title, Push: true, PullRequestTitle: title, PullRequestOptional: true}
	} else if warning := task.PublishWarning(s.task); warning != "" {
		if err := s.changeAt(ctx, records.Once(s.markName("publish/warning")), func(tx task.JobTx) { tx.Tell(warning) }); err != nil {
			return err
		}
	}
	op, record, err := s.operation(ctx, "publish")
	if err != nil {
		return err
	}
	published, err := hostclient.Follow(ctx, s.host.Materializer.Publish,
		&materializerv1.PublishRequest{Operation: op, Sources: s.task.GetSources(), Publication: publication}, record)
	if err != nil {
		return err
	}
	return s.change(ctx, func(tx task.JobTx) { tx.Published(published.GetSources()) })
}
