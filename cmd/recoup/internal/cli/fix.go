package cli

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/recoup/recoup/cmd/recoup/internal/config"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/commands"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

type fixCommandOptions struct {
	agentOptions
	fixOptions
	patch, prompt string
	paths         []string
	detach        bool
}

func (a *app) fixCommand() *cobra.Command {
	var o fixCommandOptions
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
  recoup fix --llm deepseek --patch fix.patch --json -- "npm run lint && npm test"`,
	}
	flags := cmd.Flags()
	o.agentOptions.define(flags)
	o.fixOptions.define(flags)
	flags.StringVar(&o.patch, "patch", "", "write the fix to `FILE` for git apply, and change nothing")
	flags.StringVar(&o.prompt, "prompt", "", "`TEXT` that tells the fixer what the work is meant to do")
	flags.StringArrayVar(&o.paths, "path", nil, "freeze `PATH`, and let the fix change nothing else (default this directory)")
	flags.BoolVarP(&o.detach, "detach", "d", false, "start the run and return at once")
	return a.client(cmd, func(ctx context.Context, args []string) error {
		if len(args) > 0 && cmd.ArgsLenAtDash() > 0 {
			return usage("%q stands before the --; put quotes around a value that has spaces", args[0])
		}
		if err := cmp.Or(
			atMostOne(map[string]bool{"with": o.with != "", "llm": o.llm != "", "agent": flags.Changed("agent")}),
			atMostOne(map[string]bool{"patch": flags.Changed("patch"), "yes": o.yes}),
			atMostOne(map[string]bool{"patch": flags.Changed("patch"), "detach": o.detach}),
		); err != nil {
			return err
		}
		if flags.Changed("model") && o.llm != "" {
			name, _, _ := strings.Cut(o.llm, ":")
			return usage("--model is an agent's; write --llm %s:%s", name, o.agentOptions.model)
		}
		req, err := o.request(args)
		if err != nil {
			return err
		}
		if flags.Changed("patch") {
			return a.fixToPatch(ctx, req, o.patch)
		}
		if err := a.connect(ctx); err != nil {
			return err
		}
		resp, err := a.startRun(ctx, req)
		if err != nil {
			return err
		}
		if o.detach {
			return a.showRun(resp.GetRun())
		}
		return a.followRun(ctx, resp.GetRun(), !resp.GetExisting(), nil)
	})
}

func (a *app) startRun(ctx context.Context, req *recoveryv1.StartRunRequest) (*recoveryv1.StartRunResponse, error) {
	req.Environment = a.env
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

func (o *fixCommandOptions) request(args []string) (*recoveryv1.StartRunRequest, error) {
	dir, err := absolute(".")
	if err != nil {
		return nil, err
	}
	file, err := config.Load()
	if err != nil {
		return nil, usage("%v", err)
	}
	defaults := file.For(dir)
	target := &recoveryv1.Target{Directory: dir, Prompt: strings.ToValidUTF8(o.prompt, "")}
	if target.Gate, err = o.gate(args, cmp.Or(os.Getenv("RECOUP_GATE"), defaults.Gate)); err != nil {
		return nil, err
	}
	for _, path := range o.paths {
		if path, err = absolute(path); err != nil {
			return nil, err
		}
		target.Paths = append(target.Paths, path)
	}

	agent := new(recoveryv1.AgentWorker)
	if o.with == "" && o.llm == "" {
		if cmp.Or(o.name, defaults.Agent) == "" {
			return nil, usage("choose a fixer with --with COMMAND, --agent AGENT or --llm NAME")
		}
		if agent.Agent, err = o.agent(file, defaults); err != nil {
			return nil, err
		}
		if agent.Permissions, err = o.permissions(defaults); err != nil {
			return nil, err
		}
	}
	policy, err := o.policy(file, agent)
	return &recoveryv1.StartRunRequest{RequestId: ids.New(), Target: target, Policy: policy}, err
}

func (o *fixCommandOptions) gate(args []string, usual string) (*commonv1.Command, error) {
	gate := &commonv1.Command{Timeout: durationpb.New(o.gateTimeout)}
	switch {
	case len(args) == 0 && usual == "":
		return nil, usage("name the check after --, as in: recoup fix --agent claude -- go test ./...")
	case len(args) == 0:
		gate.Line = usual
	case len(args) == 1:
		gate.Line = args[0]
	case strings.Contains(args[0], "="): // As in: -- CI=1 npm test
		gate.Argv = append([]string{"env"}, args...)
	default:
		gate.Argv = args
	}
	return gate, commands.Check("gate", gate)
}
