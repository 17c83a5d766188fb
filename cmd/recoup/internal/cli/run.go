package cli

import (
	"context"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/recoup/recoup/cmd/recoup/internal/local"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/commands"
	"github.com/recoup/recoup/internal/model/settings"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

func (a *app) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [PROMPT]",
		Short: "Give an agent a task in a worktree of its own, and see it through the gate",
		Long: `Give an agent a task in a worktree of its own, and see it through the gate.

With no --repo or --folder, the task starts from the HEAD of this checkout, which
is not touched. If the gate is red after the agent's turn, a fixer works in a
scratch copy, and you see its diff before it is applied. With no PROMPT, the
prompt is read from standard input.

Exit status: 0 done, 1 failed, 2 wrong usage, 3 waiting for you, 130 interrupted.`,
		Example: `  recoup run "Add a --verbose flag" --agent claude --gate "go test ./..."
  recoup run --agent codex --allow 'pnpm *' --gate "pnpm test" --yes < task.md`,
		Args: takes(0, 1),
	}
	readFlags := taskFlags(cmd.Flags())
	cmd.Flags().BoolP("detach", "d", false, "start the task and return at once")
	return a.client(cmd, func(ctx context.Context, args []string) error {
		chosen, err := readFlags()
		if err != nil {
			return err
		}
		return a.startTask(ctx, chosen, args)
	})
}

func (a *app) startTask(ctx context.Context, chosen settings.TaskRequest, args []string) error {
	resolver, err := local.Settings()
	if err != nil {
		return err
	}
	req, err := resolver.Task(ctx, chosen)
	if err != nil {
		return err
	}
	if req.Prompt, err = a.readPrompt(args); err != nil {
		return err
	}
	if err := a.connect(ctx); err != nil {
		return err
	}
	req.RequestId, req.Environment = ids.New(), a.env
	if req.GetSpec().GetLand() {
		req.Environment = a.withIdentity(ctx, req.GetSpec().GetHost(), req.GetSources())
	}
	// Once it is sent, only its answer says what there is to cancel.
	resp, err := a.launch.StartTask(context.WithoutCancel(ctx), req)
	if err != nil {
		return err
	}
	a.warnOfSecrets(req.GetSpec().GetGate(), req.GetSpec().GetRecovery())
	if a.detached && resp.GetTask().GetActiveError() == nil {
		return a.showTask(resp.GetTask())
	}
	a.progress.Notef("Task %s", ids.Short(resp.GetTask().GetId()))
	if warning := resp.GetTask().GetBudgetWarning(); warning != "" {
		a.progress.Printf("Warning: %s", warning)
	}
	return a.followTask(ctx, resp.GetTask(), true)
}

func (a *app) warnOfSecrets(gate *commonv1.Command, policy *recoveryv1.Policy) {
	all := []*commonv1.Command{gate, policy.GetFixer().GetCommand(), policy.GetReviewer().GetCommand()}
	holdsSecret := func(c *commonv1.Command) bool { return commands.Redacted(c, os.Environ()) != commands.Line(c) }
	if slices.ContainsFunc(all, holdsSecret) {
		a.progress.Notef("A command seems to hold a secret, and commands are stored as typed. " +
			"Next time export it, and write '$NAME' in single quotes.")
	}
}
