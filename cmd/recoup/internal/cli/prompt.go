package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/recoup/recoup/internal/base/ids"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

func (a *app) promptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prompt ID [TEXT]",
		Short: "Send the agent another prompt, and follow it",
		Example: `  recoup task prompt 3f2a "Add a test too"
  recoup task prompt 3f2a -i`,
		Args: takes(1, 2),
	}
	interactive := interactiveFlag(cmd)
	cmd.Flags().BoolP("detach", "d", false, "send the prompt and return at once")
	auto := cmd.Flags().Bool("auto", false, "for bots: send nothing if the task's pull requests have all ended")
	return a.client(a.verboseFlag(cmd), func(ctx context.Context, args []string) error {
		if *interactive {
			return a.promptInteractively(ctx, args[0], args[1:])
		}
		text, err := a.readPrompt(args[1:])
		if err != nil {
			return err
		}
		t, err := a.sendPrompt(ctx, args[0], text, *auto)
		switch {
		case err != nil:
			return err
		case a.detached:
			return a.showTask(t)
		}
		return a.followTask(ctx, t, true)
	})
}

func (a *app) promptInteractively(ctx context.Context, id string, args []string) error {
	t, err := a.findTask(ctx, id)
	if err != nil {
		return err
	}
	if len(args) == 0 && !a.json {
		a.progress.Recap(t)
	}
	return a.converse(ctx, t, args, func(ctx context.Context, prompt string) (*launchv1.Task, error) {
		return a.sendPrompt(ctx, t.GetId(), prompt, false)
	})
}

func (a *app) sendPrompt(ctx context.Context, id, text string, auto bool) (*launchv1.Task, error) {
	if err := a.connect(ctx); err != nil {
		return nil, err
	}
	if err := a.refuseToAwaitOwnPrompt(ctx, id); err != nil {
		return nil, err
	}
	env := a.renewedEnvironment(ctx, id)
	resp, err := a.launch.PromptTask(context.WithoutCancel(ctx), &launchv1.PromptTaskRequest{RequestId: ids.New(), TaskId: id, Prompt: text, Environment: env, Automatic: auto})
	// A prompt gets a later number than all before it, and goes first only past held ones.
	if turns := resp.GetTask().GetPendingTurns(); len(turns) > 1 && turns[0] == slices.Max(turns) {
		a.progress.Notef("The prompts that were held follow this one.")
	} else if len(turns) > 1 {
		a.progress.Notef("The prompt is number %d in line.", len(turns))
	}
	return resp.GetTask(), err
}
