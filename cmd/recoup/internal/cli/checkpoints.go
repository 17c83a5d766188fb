package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

func (a *app) checkpointsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "checkpoints ID", Short: "List the moments that a task can go back to, oldest first", Args: takes(1, 1)}
	return a.connected(cmd, func(ctx context.Context, args []string) error {
		resp, err := view.CheckpointsOf(ctx, a.checkpoints, args[0])
		if err != nil {
			return err
		}
		return a.result(resp, func() {
			if len(resp.GetCheckpoints()) == 0 {
				a.progress.Printf("The task has no checkpoints. They are taken of its worktrees, from its first turn on.")
				return
			}
			a.out.Checkpoints(resp.GetCheckpoints())
		})
	})
}

func (a *app) rewindCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rewind ID [CHECKPOINT]",
		Short: "Put the worktrees back to a checkpoint, or undo the last turn",
		Long: "Put the task's worktrees back exactly as a checkpoint has them: files, index and commits.\n" +
			"With no checkpoint, undo the last turn. The present is saved first, so a rewind can be taken back.",
		Args: takes(1, 2),
	}
	return a.connected(cmd, func(ctx context.Context, args []string) error {
		checkpoint, err := checkpointArgument(args)
		if err != nil {
			return err
		}
		resp, err := runJob(ctx, a, a.checkpoints.RewindTask, &launchv1.RewindTaskRequest{TaskId: args[0], CheckpointId: checkpoint, Environment: a.env})
		if err != nil {
			return err
		}
		return a.result(resp, func() { a.out.Rewound(resp.GetUpdate().GetTask(), resp.GetRewound()) })
	})
}

// checkpointArgument refuses an empty one, which a script's unset variable gives, since that would mean another checkpoint.
func checkpointArgument(args []string) (string, error) {
	switch {
	case len(args) < 2:
		return "", nil
	case args[1] == "":
		return "", usage("the checkpoint is empty; name one that `recoup task checkpoints` lists, or leave it out")
	}
	return args[1], nil
}

func (a *app) restoreCommand() *cobra.Command {
	var into string
	cmd := &cobra.Command{
		Use:   "restore ID [CHECKPOINT]",
		Short: "Bring back the work of a removed task, on a new branch",
		Long: "Bring back the work of a removed task, or of a detached worktree, on a new branch in its repository.\n" +
			"What was uncommitted becomes a last commit. `recoup task list --removed` finds the id.",
		Args: takes(1, 2),
	}
	cmd.Flags().StringVar(&into, "into", "", intoHelp)
	return a.connected(cmd, func(ctx context.Context, args []string) (err error) {
		req := &launchv1.RestoreTaskRequest{TaskId: args[0], Environment: a.env}
		if req.CheckpointId, err = checkpointArgument(args); err != nil {
			return err
		}
		if req.Into, err = repositoryFor(ctx, into, a.goneSources(ctx, args[0])); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, time.Hour)
		defer cancel()
		resp, err := a.checkpoints.RestoreTask(ctx, req)
		if err != nil {
			return err
		}
		if err := a.result(resp, func() { a.out.Restored(resp.GetBranches()) }); err != nil {
			return err
		}
		if slices.ContainsFunc(resp.GetBranches(), func(b *launchv1.RestoredBranch) bool { return b.GetBranch() == "" }) {
			return errNeedsInto
		}
		return nil
	})
}

// goneSources returns the sources that a restore may bring back.
func (a *app) goneSources(ctx context.Context, id string) []*materializerv1.Source {
	// Ignore the error: the restore looks the task up again, and reports it.
	resp, _ := a.launch.GetTask(ctx, &launchv1.GetTaskRequest{TaskId: id, EvenIfRemoved: true})
	return slices.Concat(resp.GetTask().GetSources(), resp.GetTask().GetDetachedSources())
}
