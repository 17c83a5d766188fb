package cli

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/recoup/recoup/cmd/recoup/internal/config"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/commands"
	"github.com/recoup/recoup/internal/model/sources"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

const hostUsage = "work on `HOST`: ssh://[USER@]HOST[:PORT], docker://CONTAINER, or a name from the settings"

type runOptions struct {
	agentOptions
	fixOptions
	sourceOptions
	fleetOptions
	host, dir                     string
	gate                          string
	allowedSources                []string
	gateGiven, detach, push, auto bool
}

func (a *app) runCommand() *cobra.Command {
	var o runOptions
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
	flags := cmd.Flags()
	o.agentOptions.define(flags)
	o.sourceOptions.define(flags)
	flags.StringVar(&o.dir, "dir", "", "have the agent and the gate work in the folder `PATH` of the first source, such as one package of a monorepo")
	flags.StringArrayVar(&o.allowedSources, "allow-source", nil, "let the agent add the folder or the repositories at `PATH|URL`; in a URL, * is one name")
	flags.StringVar(&o.gate, "gate", "", "run `COMMAND` after each turn; exit 0 is green")
	o.fixOptions.define(flags)
	flags.StringVar(&o.host, "host", "", hostUsage)
	o.fleetOptions.define(flags)
	flags.BoolVar(&o.push, "push", false, "when the gate is green, commit, push and open a pull request")
	flags.BoolVar(&o.auto, "auto", false, "for bots: do not start if the pull requests for this work have all ended")
	flags.BoolVarP(&o.detach, "detach", "d", false, "start the task and return at once")
	return a.client(cmd, func(ctx context.Context, args []string) (err error) {
		file, err := config.Load()
		if err != nil {
			return usage("%v", err)
		}
		req := &launchv1.StartTaskRequest{RequestId: ids.New(), Automatic: o.auto}
		if req.Sources, err = o.sources(ctx, file, true); err != nil {
			return err
		}
		place := sources.Place(req.GetSources()[0])
		if flags.Changed("dir") {
			if place, err = setDirectory(ctx, req.GetSources()[0], o.dir); err != nil {
				return err
			}
		}
		o.gateGiven = flags.Changed("gate")
		if req.Spec, err = o.spec(file, place); err != nil {
			return err
		}
		if req.Prompt, err = a.readPrompt(args); err != nil {
			return err
		}
		if err := a.connect(ctx); err != nil {
			return err
		}
		req.Environment = a.env
		// Once it is sent, only its answer says what there is to cancel.
		resp, err := a.launch.StartTask(context.WithoutCancel(ctx), req)
		if err != nil {
			return err
		}
		a.warnOfSecrets(req.GetSpec().GetGate(), req.GetSpec().GetRecovery())
		if o.detach && resp.GetTask().GetActiveError() == nil {
			return a.showTask(resp.GetTask())
		}
		a.progress.Notef("Task %s", ids.Short(resp.GetTask().GetId()))
		return a.followTask(ctx, resp.GetTask(), true)
	})
}

func (o *runOptions) spec(file *config.File, place string) (spec *launchv1.TaskSpec, err error) {
	defaults := file.For(place)
	spec = &launchv1.TaskSpec{TerminalStep: "done", Publish: o.push, Host: file.HostAddress(cmp.Or(o.host, defaults.Host))}
	if err := o.addFleet(spec); err != nil {
		return nil, err
	}
	for _, place := range o.allowedSources {
		if !sources.IsURL(place) {
			given := place
			if place, err = absolute(place); err == nil {
				place, err = filepath.EvalSymlinks(place)
			}
			if err != nil {
				return nil, usage("--allow-source %s must be a directory or a URL: %v", given, err)
			}
		}
		spec.AllowedSources = append(spec.AllowedSources, place)
	}
	if spec.Agent, err = o.agent(file, defaults); err != nil {
		return nil, err
	}
	if spec.Permissions, err = o.permissions(defaults); err != nil {
		return nil, err
	}
	if !o.gateGiven { // An empty flag turns the file's gate off.
		o.gate = cmp.Or(o.gate, defaults.Gate)
	}
	if o.gate != "" {
		spec.Gate = &commonv1.Command{Line: o.gate, Timeout: durationpb.New(o.gateTimeout)}
		if err := commands.Check("gate", spec.GetGate()); err != nil {
			return nil, err
		}
		spec.Recovery, err = o.policy(file, &recoveryv1.AgentWorker{Agent: spec.GetAgent(), Permissions: spec.GetPermissions()})
	} else if cmp.Or(o.with, o.llm, o.reviewWith, o.reviewAgent, o.reviewLLM) != "" {
		err = usage("a fixer or a reviewer is for a red gate, and there is none; give --gate too")
	}
	return spec, err
}
