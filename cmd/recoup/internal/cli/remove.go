package cli

import (
	"context"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/server/rpc"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

const maxRemovals = 1000

func (a *app) removeCommand() *cobra.Command {
	asked := new(launchv1.RemoveTaskRequest)
	cmd := &cobra.Command{Use: "rm ID...", Short: "Remove tasks and their worktrees; a branch with commits stays", Args: takes(1, maxRemovals)}
	cmd.Flags().BoolVar(&asked.Force, "force", false, "drop uncommitted work and unknown files too")
	cmd.Flags().BoolVar(&asked.Purge, "purge", false, "drop its checkpoints too, so that it cannot be restored; it may be removed already")
	remove := func(ctx context.Context, id string) (*launchv1.Task, error) {
		req := proto.CloneOf(asked)
		req.TaskId, req.Environment = id, a.env
		resp, err := runJob(ctx, a, a.workspaces.RemoveTask, req)
		if err == nil && !a.json {
			a.out.Removed(resp.GetUpdate().GetTask(), req.GetPurge())
		}
		return resp.GetUpdate().GetTask(), err
	}
	return a.connected(cmd, func(ctx context.Context, args []string) error {
		if len(args) > 1 {
			return a.removeEach(ctx, args, remove)
		}
		t, err := remove(ctx, args[0])
		if err != nil {
			return err
		}
		return a.result(&launchv1.GetTaskResponse{Task: t}, func() {})
	})
}

// removeEach goes on past a task that must stay.
func (a *app) removeEach(ctx context.Context, all []string, remove func(context.Context, string) (*launchv1.Task, error)) error {
	report := &launchv1.RemovalReport{Refused: map[string]string{}}
	for _, id := range all {
		t, err := remove(ctx, id)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			report.Refused[id] = a.explain(err)
			a.progress.Checkf(false, "%s: %s", id, a.explain(err))
		default:
			report.Removed = append(report.Removed, t)
		}
	}
	if err := a.result(report, func() {}); err != nil || len(report.GetRefused()) == 0 {
		return err
	}
	return exitFailed
}

func (a *app) pruneCommand() *cobra.Command {
	req := new(launchv1.PruneTasksRequest)
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Remove the finished tasks that have landed or changed nothing",
		Long: `Remove the finished tasks that have landed or changed nothing.

It asks no question, since it removes nothing that would be lost. It names the tasks that it keeps, and why.`,
		Args: cobra.NoArgs,
	}
	cmd.Flags().BoolVarP(&req.ValidateOnly, "dry-run", "n", false, "only say what would be removed")
	return a.connected(cmd, func(ctx context.Context, _ []string) error {
		req.Environment = a.env
		report := new(launchv1.PruneReport)
		for resp, err := range rpc.Messages(a.workspaces.PruneTasks(ctx, req)) {
			if err != nil {
				return err
			}
			report.Results = append(report.Results, resp.GetResult())
			if !a.json {
				a.out.Pruned(resp.GetResult(), req.GetValidateOnly())
			}
		}
		return a.result(report, func() {
			if len(report.GetResults()) == 0 {
				a.progress.Printf("There are no tasks.")
			}
		})
	})
}
