package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/recoup/recoup/cmd/recoup/internal/mcp"
	"github.com/recoup/recoup/internal/base/ids"
)

func (a *app) mcpCommand() *cobra.Command {
	var task string
	cmd := &cobra.Command{
		Use: "mcp", Short: "Be an MCP server on stdio, so that agents can read tasks, add sources and start a recovery", Args: cobra.NoArgs,
		Long: `Be an MCP server on stdio, so that agents can read tasks, add sources and start a recovery.

An agent that your daemon runs gets it by itself, bound to its own task. It can add
only the sources that --allow-source named, and no tool confirms a fix.`,
		Example: "  claude mcp add recoup -- recoup mcp",
	}
	cmd.Flags().StringVar(&task, "task", "", "reach only the task `ID` (default $RECOUP_TASK_ID, or else every task)")
	a.connected(cmd, func(ctx context.Context, _ []string) error {
		if task == "" {
			task = os.Getenv("RECOUP_TASK_ID")
		}
		// A spare's agent starts this server before its task exists, so a whole id is looked up only when a tool is called.
		if task != "" && !ids.IsWhole(task) {
			found, err := a.findTask(ctx, task)
			if err != nil {
				return err
			}
			task = found.GetId()
		}
		return mcp.Tools{Launch: a.launch, Workspaces: a.workspaces, Recovery: a.recovery, TaskID: task}.Serve(ctx)
	})
	return withoutJSON(cmd)
}
