package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/recoup/recoup/cmd/recoup/internal/local"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

const untilMergedUsage = "follow the pull request until it is merged: fix red checks, address reviews and resolve conflicts"

func (a *app) pushCommand() *cobra.Command {
	var open, untilMerged, yes bool
	var title string
	publication := &materializerv1.Publication{Push: true}
	cmd := &cobra.Command{
		Use:   "push ID",
		Short: "Push the task's branches, and open or follow their pull requests",
		Long: `Push the task's branches to where git would push them. Nobody's commits are overwritten.

With --until-merged, Recoup also commits what is uncommitted, opens a pull request
if there is none, and follows it. It goes on when you leave, and across restarts.
It never merges or approves.

Exit status: 0 done (with --until-merged: merged), 1 failed, 2 wrong usage,
3 waiting for you, 130 interrupted.`,
	}
	cmd.Flags().BoolVar(&open, "open-pr", false, "also open a pull request against the base, unless there is one")
	cmd.Flags().StringVar(&title, "title", "", "the pull request's `TEXT` (default the task's title)")
	cmd.Flags().BoolVar(&publication.Draft, "draft", false, "open it as a draft")
	cmd.Flags().BoolVar(&untilMerged, "until-merged", false, untilMergedUsage)
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "with --until-merged, "+yesUsage)
	cmd.Flags().BoolP("detach", "d", false, "with --until-merged, return once the pull request is open")
	return a.onTask(cmd, func(ctx context.Context, t *launchv1.Task) error {
		if open || title != "" || publication.GetDraft() || untilMerged {
			publication.PullRequestTitle = cmp.Or(title, t.GetTitle())
		}
		switch {
		case untilMerged:
			return a.pushUntilMerged(ctx, t, publication, yes)
		case yes || a.detached:
			return usage("--yes and --detach are for --until-merged; give that too")
		}
		return a.publish(ctx, t, publication)
	})
}

func (a *app) pushUntilMerged(ctx context.Context, t *launchv1.Task, publication *materializerv1.Publication, autoConfirm bool) error {
	resolver, err := local.Settings()
	if err != nil {
		return err
	}
	publication.CommitMessage = t.GetTitle()
	req := &launchv1.PublishTaskRequest{TaskId: t.GetId(), Publication: publication, Environment: a.withIdentity(ctx, t.GetSpec().GetHost(), t.GetSources())}
	if req.UntilMerged, err = resolver.UntilMerged(ctx, t, autoConfirm); err != nil {
		return err
	}
	resp, err := runJob(ctx, a, a.workspaces.PublishTask, req)
	if err != nil {
		return err
	}
	t = resp.GetUpdate().GetTask()
	if t.GetFollow() == nil && ctx.Err() == nil {
		return errCannotFollow
	}
	if a.detached && !t.GetAttention().GetNeedsPerson() {
		return a.showTask(t)
	}
	a.noteFollowing()
	if t, err = a.follower(false).PullRequests(ctx, t, resp.GetUpdate().GetJobId()); err != nil {
		return err
	}
	a.progress.Printf("")
	if err := a.showTask(t); err != nil {
		return err
	}
	return taskStatus(ctx, t)
}

var errCannotFollow = usage("the work is pushed, but the server is an older release, which follows no pull request; upgrade it")

func (a *app) noteFollowing() {
	a.progress.Notef("Following the pull request. Ctrl-C leaves, and Recoup goes on.")
}
