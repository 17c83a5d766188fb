package cli

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/recoup/recoup/cmd/recoup/internal/local"
	"github.com/recoup/recoup/internal/model/settings"
	"github.com/recoup/recoup/internal/model/sources"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

func (a *app) commitCommand() *cobra.Command {
	var message string
	cmd := &cobra.Command{Use: "commit ID", Short: "Commit each worktree's changes as you, hooks included"}
	cmd.Flags().StringVarP(&message, "message", "m", "", "the commit's `TEXT` (default the task's title)")
	return a.onTask(cmd, func(ctx context.Context, t *launchv1.Task) error {
		a.env = a.withIdentity(ctx, t.GetSpec().GetHost(), t.GetSources())
		return a.publish(ctx, t, &materializerv1.Publication{CommitMessage: cmp.Or(message, t.GetTitle())})
	})
}

func (a *app) pullCommand() *cobra.Command {
	var into string
	cmd := &cobra.Command{Use: "pull ID", Short: "Put the task's work, committed or not, on a branch of your repository"}
	cmd.Flags().StringVar(&into, "into", "", intoHelp)
	return a.onTask(cmd, func(ctx context.Context, t *launchv1.Task) (err error) {
		req := &launchv1.PullTaskRequest{TaskId: t.GetId(), Environment: a.env}
		if req.Into, err = repositoryFor(ctx, into, t.GetSources()); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, time.Hour)
		defer cancel()
		resp, err := a.workspaces.PullTask(ctx, req)
		if err != nil {
			return err
		}
		if err := a.result(resp, func() { a.out.Pulled(resp.GetBranches()) }); err != nil {
			return err
		}
		if slices.ContainsFunc(resp.GetBranches(), func(b *launchv1.PulledBranch) bool { return b.GetBranch() == "" }) {
			return errNeedsInto
		}
		return nil
	})
}

const intoHelp = "the repository at `PATH` takes the work of a source that is a URL (default this one, if it is a clone of that)"

var errNeedsInto = usage("a source is a URL, with no repository here; name a clone of it with --into")

// repositoryFor returns the local repository that takes the work of sources that are URLs, or "".
func repositoryFor(ctx context.Context, into string, all []*materializerv1.Source) (string, error) {
	for _, source := range all {
		if project, ok := sources.ProjectOf(source.GetRepository()); ok && into == "" && settings.IsInCloneOf(ctx, local.Disk{}, project) {
			into = "."
		}
	}
	if into == "" {
		return "", nil
	}
	return absolute(into)
}

func (a *app) publish(ctx context.Context, t *launchv1.Task, publication *materializerv1.Publication) error {
	resp, err := runJob(ctx, a, a.workspaces.PublishTask, &launchv1.PublishTaskRequest{TaskId: t.GetId(), Publication: publication, Environment: a.env})
	if err != nil {
		return err
	}
	t = resp.GetUpdate().GetTask()
	return a.result(&launchv1.GetTaskResponse{Task: t}, func() {
		if publication.GetPush() {
			a.out.Pushed(t)
		} else {
			a.out.Committed(t)
		}
	})
}
