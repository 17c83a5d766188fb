package jobs

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/control/records"
	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// publish commits, pushes and opens pull requests: as far as a caller asked, or all three after a green turn.
func publish(ctx context.Context, s *step) (err error) {
	if s.task.GetRootPath() == "" {
		return apierr.New(apierr.WrongState, "the task has no workspace, and so no work; get it launched first")
	}
	if warning := task.PublishWarning(s.task); warning != "" && !task.IsTurn(s.job) {
		if err := s.changeAt(ctx, records.Once(s.markName("publish/warning")), func(tx task.JobTx) { tx.Tell(warning) }); err != nil {
			return err
		}
	}
	publication := s.publication()
	if publication.GetPullRequestTitle() != "" {
		if publication.Story, err = s.story(ctx); err != nil {
			return err
		}
	}
	published, err := s.publishOnHost(ctx, "publish", s.environmentID(), publication)
	if err != nil {
		return err
	}
	return s.change(ctx, func(tx task.JobTx) { tx.Published(published.GetSources(), time.Now()) })
}

func (s *step) publication() *materializerv1.Publication {
	title, spec := s.task.GetTitle(), s.task.GetSpec()
	switch {
	case task.IsLanding(s.job):
		return &materializerv1.Publication{CommitMessage: task.CommitMessage(s.task, s.job), Whole: true}
	case task.IsTurn(s.job):
		return &materializerv1.Publication{
			CommitMessage:       title,
			Push:                true,
			PullRequestTitle:    title,
			PullRequestOptional: spec.GetUntilMerged() == nil,
			Draft:               spec.GetDraft(),
		}
	}
	return proto.CloneOf(s.job.GetPublish().GetPublication())
}

// commit ends a green turn of a task whose pull requests are followed. The next poll pushes it.
func commit(ctx context.Context, s *step) error {
	if err := s.checkpointIfPossible(ctx, "checkpoint_commit", commonv1.CheckpointCause_CHECKPOINT_CAUSE_BEFORE_COMMIT); err != nil {
		return err
	}
	environmentID := cmp.Or(s.task.GetFollow().GetEnvironmentId(), s.environmentID())
	committed, err := s.publishOnHost(ctx, "commit", environmentID, &materializerv1.Publication{CommitMessage: task.FollowCommitMessage(s.task, s.job)})
	if err != nil {
		return err
	}
	return s.change(ctx, func(tx task.JobTx) { tx.Committed(committed.GetSources()) })
}

func (s *step) publishOnHost(ctx context.Context, name, environmentID string, publication *materializerv1.Publication) (*materializerv1.Workspace, error) {
	op, record, err := s.operation(ctx, name)
	if err != nil {
		return nil, err
	}
	op.EnvironmentId = environmentID
	return hostclient.Follow(ctx, s.host.Materializer.Publish, &materializerv1.PublishRequest{Operation: op, Sources: s.task.GetSources(), Publication: publication}, record)
}
