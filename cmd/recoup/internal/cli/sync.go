package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/attention"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

const yesUsage = "apply a resolution or a fix that passes review without asking"

func (a *app) syncCommand() *cobra.Command {
	var rebase, merge bool
	asked := new(launchv1.Sync)
	cmd := &cobra.Command{
		Use:   "sync ID",
		Short: "Bring a task up to date with its base",
		Long: `Bring a task up to date with its base, and run its gate.

A branch that was never pushed is rebased, and any other is merged. Uncommitted
work is carried along. A fixer resolves any conflict in a copy, and you see its
diff before the worktree changes. If it cannot, the worktree stays as it was.

Exit status: 0 done, 1 failed, 2 wrong usage, 3 waiting for you, 130 interrupted.`,
		Args: takes(1, 1),
	}
	cmd.Flags().BoolVar(&rebase, "rebase", false, "rebase, even if the branch has been pushed")
	cmd.Flags().BoolVar(&merge, "merge", false, "merge, even if it has not")
	cmd.Flags().BoolVarP(&asked.AutoConfirm, "yes", "y", false, yesUsage)
	cmd.Flags().BoolP("detach", "d", false, "begin the sync and return at once")
	return a.client(a.verboseFlag(cmd), func(ctx context.Context, args []string) error {
		switch {
		case rebase && merge:
			return usage("give --rebase or --merge, not both")
		case rebase:
			asked.Method = materializerv1.SyncMethod_SYNC_METHOD_REBASE
		case merge:
			asked.Method = materializerv1.SyncMethod_SYNC_METHOD_MERGE
		}
		return a.syncTask(ctx, args[0], asked)
	})
}

func (a *app) syncTask(ctx context.Context, id string, asked *launchv1.Sync) error {
	t, err := a.findTask(ctx, id)
	if err != nil {
		return err
	}
	if t, err = a.beginSync(ctx, t, asked); err != nil {
		return err
	}
	if a.detached {
		return a.showTask(t)
	}
	if t, err = a.follower(true).Task(ctx, t); err != nil {
		return err
	}
	a.progress.Printf("")
	if err := a.showTask(t); err != nil {
		return err
	}
	return syncStatus(ctx, t)
}

// syncStatus goes by the sync, and not by the task's state: a sync that has worked does not complete
// a task whose agent had not finished, and one that was stopped early leaves a task completed.
func syncStatus(ctx context.Context, t *launchv1.Task) error {
	switch {
	case ctx.Err() != nil:
		return exitInterrupted
	case attention.InProgress(t):
		return exitWaiting
	case t.GetLastSyncOutcome() != launchv1.JobOutcome_JOB_OUTCOME_SUCCEEDED:
		return exitFailed
	}
	return nil
}

func (a *app) beginSync(ctx context.Context, t *launchv1.Task, asked *launchv1.Sync) (*launchv1.Task, error) {
	env := a.withIdentity(ctx, t.GetSpec().GetHost(), t.GetSources())
	// Once it is sent, only its answer says what there is to cancel.
	resp, err := a.launch.SyncTask(context.WithoutCancel(ctx), &launchv1.SyncTaskRequest{RequestId: ids.New(), TaskId: t.GetId(), Sync: asked, Environment: env})
	return resp.GetTask(), err
}
