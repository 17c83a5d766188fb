package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/recoup/recoup/cmd/recoup/internal/local"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/settings"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

func (a *app) setCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set ID",
		Short: "Change the gate, agent, model, fixer or permissions",
		Long: `Change the gate, agent, model, fixer or permissions, from the task's next turn on.

Another agent is given a record of the conversation, and the changes so far. An empty
--gate takes the gate away, an empty --allow drops the earlier patterns, and an empty
--with makes the agent the fixer again.`,
		Example: `  recoup task set 3f2a --gate "go test ./..."
  recoup task set 3f2a --agent codex --permissions all`,
	}
	flags := cmd.Flags()
	gate := flags.String("gate", "", gateUsage)
	agent := flags.String("agent", "", agentUsage())
	model := flags.String("model", "", "the agent's `MODEL`")
	level := flags.String("permissions", "", "`LEVEL`: edits (ask about all else), all or none")
	allow := flags.StringArray("allow", nil, "also let the agent run commands that match `PATTERN`")
	with := flags.String("with", "", "fix a red gate with `COMMAND`")
	llm := flags.String("llm", "", "fix it with the model `NAME[:MODEL]`")
	llmURL := flags.String("llm-url", "", "the `URL` of an OpenAI-compatible API")
	cmd.MarkFlagsMutuallyExclusive("with", "llm")
	return a.onTask(cmd, func(ctx context.Context, t *launchv1.Task) error {
		resolver, err := local.Settings()
		if err != nil {
			return err
		}
		req, err := resolver.Update(ctx, t, settings.UpdateRequest{
			Gate:        ifGiven(flags, "gate", gate),
			Agent:       ifGiven(flags, "agent", agent),
			Model:       ifGiven(flags, "model", model),
			Permissions: ifGiven(flags, "permissions", level),
			Allow:       *allow,
			With:        ifGiven(flags, "with", with),
			LLM:         *llm,
			LLMURL:      ifGiven(flags, "llm-url", llmURL),
		})
		if err != nil {
			return err
		}
		req.RequestId = ids.New()
		resp, err := a.launch.UpdateTask(ctx, req)
		if err != nil {
			return err
		}
		a.progress.Checkf(true, "Changed. It holds from the next turn.")
		a.warnOfSecrets(req.GetGate(), resp.GetTask().GetSpec().GetRecovery())
		a.warnOfGate(resp.GetTask(), req.GetGate())
		return a.summarize(ctx, resp.GetTask())
	})
}
