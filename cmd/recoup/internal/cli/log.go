package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/server/rpc"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

func (a *app) logCommand() *cobra.Command {
	var turn int32
	cmd := &cobra.Command{
		Use:     "log ID",
		Short:   "Tell a task's story: prompts, replies, tool calls, gates and heals",
		Example: "  recoup task log 3f2a --turn 2 --verbose",
	}
	cmd.Flags().Int32Var(&turn, "turn", 0, "tell only of turn `N`, counted from 1")
	a.verboseFlag(cmd)
	a.pagerFlag(cmd)
	return a.onTask(cmd, func(ctx context.Context, t *launchv1.Task) error {
		history, err := a.history(ctx, t.GetId())
		if err != nil {
			return err
		}
		t = history.GetTask()
		chapters := view.Chapters(history.GetEvents())
		if cmd.Flags().Changed("turn") {
			chapters = slices.DeleteFunc(chapters, func(c view.Chapter) bool { return c.Number != turn || turn < 1 })
			if len(chapters) == 0 {
				return apierr.New(apierr.NotFound, "the log of task %s has no turn %d; the task has had %d, and without --turn all is shown", ids.Short(t.GetId()), turn, t.GetTurnNumber())
			}
			history.Events = chapters[0].Events
		}
		if a.json {
			return a.result(history, nil)
		}
		return a.paged(func(out *view.View) error {
			out.Log(t, chapters)
			return nil
		})
	})
}

// history returns a task's events so far, and the task as they leave it.
func (a *app) history(ctx context.Context, id string) (*launchv1.WatchTaskResponse, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	history := new(launchv1.WatchTaskResponse)
	for resp, err := range rpc.Messages(a.launch.WatchTask(ctx, &launchv1.WatchTaskRequest{TaskId: id})) {
		if err != nil {
			return nil, err
		}
		history.Events, history.Task = append(history.Events, resp.GetEvents()...), resp.GetTask()
		if history.GetTask() != nil {
			break
		}
	}
	return history, nil
}
