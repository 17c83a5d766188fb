package cli

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recoup/recoup/cmd/recoup/internal/local"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/commands"
	"github.com/recoup/recoup/internal/model/settings"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

func (a *app) fixCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fix (--with COMMAND | --agent AGENT | --llm NAME) [--yes | --patch FILE] [flags] -- GATE...",
		Short: "Make a red check green in this directory, through a scratch copy and a review",
		Long: `Make a red check green in this directory, through a scratch copy and a review.

The directory may hold uncommitted work, or be no repository at all. The fixer
works in a copy, you see its diff before it is applied, and a fix that leaves the
gate red is taken back. One GATE argument is a line for the shell; several are a
program and its arguments.

Exit status: 0 green, 1 not fixed, 2 wrong usage, 3 waiting for you, 130 interrupted.`,
		Example: `  recoup fix --agent claude -- go test ./...
  recoup fix --with "ruff check --fix" --yes -- ruff check
  recoup fix --llm deepseek --patch fix.patch --gate "npm run lint && npm test"`,
	}
	flags := cmd.Flags()
	readAgent := agentFlags(flags)
	readPolicy := policyFlags(flags)
	readKeepGoing := keepGoingFlags(flags)
	patch := flags.String("patch", "", "write the fix to `FILE` for git apply, and change nothing")
	prompt := flags.String("prompt", "", "`TEXT` that tells the fixer what the work is meant to do")
	paths := flags.StringArray("path", nil, "let the fix change only `PATH` (default this directory)")
	gate := flags.String("gate", "", "the check, as a `COMMAND` for the shell, in place of what follows --")
	flags.BoolP("detach", "d", false, "start the run and return at once")
	return a.client(a.verboseFlag(cmd), func(ctx context.Context, args []string) error {
		policy, err := readPolicy()
		toPatch := flags.Changed("patch")
		switch {
		case len(args) > 0 && cmd.ArgsLenAtDash() > 0:
			return usage("%q stands before the --; put quotes around a value that has spaces", args[0])
		case flags.Changed("gate") && (len(args) > 0 || strings.TrimSpace(*gate) == ""):
			return usage("give the check once: as --gate COMMAND, or after --")
		case err != nil:
			return err
		case toPatch && policy.AutoConfirm:
			return usage("--patch and --yes do not go together; give one")
		case toPatch && a.detached:
			return usage("--detach and --patch do not go together; give one")
		}
		if flags.Changed("gate") {
			args = []string{*gate}
		}
		resolver, err := local.Settings()
		if err != nil {
			return err
		}
		req, err := resolver.Fix(ctx, settings.FixRequest{
			Agent:     readAgent(),
			Policy:    policy,
			KeepGoing: readKeepGoing(),
			Gate:      args,
			Prompt:    *prompt,
			Paths:     *paths,
		})
		if err != nil {
			return err
		}
		if toPatch {
			return a.fixToPatch(ctx, req, *patch)
		}
		return a.fixInPlace(ctx, req)
	})
}

func (a *app) fixInPlace(ctx context.Context, req *recoveryv1.StartRunRequest) error {
	if err := a.connect(ctx); err != nil {
		return err
	}
	resp, err := a.startRun(ctx, req)
	if err != nil {
		return err
	}
	if a.detached {
		return a.showRun(resp.GetRun())
	}
	return a.followRun(ctx, resp.GetRun(), !resp.GetExisting(), nil)
}

func (a *app) startRun(ctx context.Context, req *recoveryv1.StartRunRequest) (*recoveryv1.StartRunResponse, error) {
	req.RequestId, req.Environment = ids.New(), a.env
	// Once it is sent, only its answer says what there is to cancel.
	resp, err := a.recovery.StartRun(context.WithoutCancel(ctx), req)
	if resp.GetExisting() {
		a.progress.Notef("Run %s is open for this gate already, and goes on with its own settings.", ids.Short(resp.GetRun().GetAttemptId()))
	}
	if err == nil {
		a.progress.Notef("Gate: %s", commands.Redacted(req.GetTarget().GetGate(), os.Environ()))
		a.warnOfSecrets(req.GetTarget().GetGate(), req.GetPolicy())
	}
	return resp, err
}
