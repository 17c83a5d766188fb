package cli

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/recoup/recoup/cmd/recoup/internal/local"
	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/model/commands"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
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
  recoup run -i --agent claude
  recoup run --agent codex --allow 'pnpm *' --gate "pnpm test" --yes < task.md`,
		Args: takes(0, 1),
	}
	readFlags := taskFlags(cmd.Flags())
	interactive := interactiveFlag(cmd)
	cmd.Flags().BoolP("detach", "d", false, "start the task and return at once")
	return a.client(a.verboseFlag(cmd), func(ctx context.Context, args []string) error {
		chosen, err := readFlags()
		if err != nil {
			return err
		}
		resolver, err := local.Settings()
		if err != nil {
			return err
		}
		req, err := resolver.Task(ctx, chosen)
		if err != nil {
			return err
		}
		if *interactive {
			return a.runInteractively(ctx, req, args)
		}
		return a.runOnce(ctx, req, args)
	})
}

func (a *app) runOnce(ctx context.Context, req *launchv1.StartTaskRequest, args []string) (err error) {
	if req.Prompt, err = a.readPrompt(args); err != nil {
		return err
	}
	t, err := a.startTask(ctx, req)
	if err != nil {
		return err
	}
	if a.detached && t.GetActiveError() == nil {
		a.warnOfGate(t, t.GetSpec().GetGate())
		return a.showTask(t)
	}
	a.noteStart(t)
	return a.followTask(ctx, t, true)
}

func (a *app) runInteractively(ctx context.Context, req *launchv1.StartTaskRequest, args []string) error {
	id := ""
	return a.converse(ctx, nil, args, func(ctx context.Context, prompt string) (*launchv1.Task, error) {
		if id != "" {
			return a.sendPrompt(ctx, id, prompt, false)
		}
		req.Prompt = prompt
		t, err := a.startTask(ctx, req)
		if err == nil {
			id = t.GetId()
			a.noteStart(t)
		}
		return t, err
	})
}

func (a *app) startTask(ctx context.Context, req *launchv1.StartTaskRequest) (*launchv1.Task, error) {
	if err := a.connect(ctx); err != nil {
		return nil, err
	}
	req.RequestId, req.Environment = ids.New(), a.env
	if commitsByItself(req.GetSpec()) {
		req.Environment = a.withIdentity(ctx, req.GetSpec().GetHost(), req.GetSources())
	}
	// Once it is sent, only its answer says what there is to cancel.
	resp, err := a.launch.StartTask(context.WithoutCancel(ctx), req)
	if err == nil {
		a.warnOfSecrets(req.GetSpec().GetGate(), req.GetSpec().GetRecovery())
	}
	return resp.GetTask(), err
}

func (a *app) noteStart(t *launchv1.Task) {
	a.progress.Notef("Task %s", ids.Short(t.GetId()))
	if warning := t.GetBudgetWarning(); warning != "" {
		a.progress.Printf("Warning: %s", warning)
	}
}

// warnOfGate is for a caller who will not see the host's own warning. It can know only of this machine's PATH.
func (a *app) warnOfGate(t *launchv1.Task, gate *commonv1.Command) {
	if t.GetSpec().GetHost() != hostclient.Local || a.env.GetExtendsHost() {
		return
	}
	for _, program := range commands.LeadingPrograms(gate) {
		canTell := t.GetGatePath() != "" || filepath.Base(program) == program
		if _, err := environ.Own().LookPath(program, t.GetGatePath()); err != nil && canTell {
			a.progress.Printf("%s", commands.GateWarning(program, ids.Short(t.GetId())))
			return
		}
	}
}

func (a *app) warnOfSecrets(gate *commonv1.Command, policy *recoveryv1.Policy) {
	all := []*commonv1.Command{gate, policy.GetFixer().GetCommand(), policy.GetReviewer().GetCommand()}
	holdsSecret := func(c *commonv1.Command) bool { return commands.Redacted(c, os.Environ()) != commands.Line(c) }
	if slices.ContainsFunc(all, holdsSecret) {
		a.progress.Notef("A command seems to hold a secret, and commands are stored as typed. " +
			"Next time export it, and write '$NAME' in single quotes.")
	}
}
