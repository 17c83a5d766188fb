package cli

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/recoup/recoup/cmd/recoup/internal/config"
	"github.com/recoup/recoup/internal/commands"
	"github.com/recoup/recoup/internal/ids"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

type runOptions struct {
	agentOptions
	fixOptions
	gate              string
	repos             []string
	gateGiven, detach bool
}

func (a *app) runCommand() *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:   "run [PROMPT]",
		Short: "Give an agent a task in a worktree of its own, and see it through the gate",
		Long: `Give an agent a task in a worktree of its own, and see it through the gate.

Your checkout is not touched. If the gate is red after the agent's turn, a fixer
works in a scratch copy, and you see its diff before it is applied. With no
PROMPT, the prompt is read from standard input.

Exit status: 0 done, 1 failed, 2 wrong usage, 3 waiting for you, 130 interrupted.`,
		Example: `  recoup run "Add a --verbose flag" --agent claude --gate "go test ./..."
  recoup run --agent codex --allow 'pnpm *' --gate "pnpm test" --yes < task.md`,
		Args: takes(0, 1),
	}
	flags := cmd.Flags()
	o.agentOptions.define(flags)
	flags.StringArrayVar(&o.repos, "repo", nil, "work on the repository at `PATH[#BASE]` (default this one, from HEAD)")
	flags.StringVar(&o.gate, "gate", "", "run `COMMAND` after each turn; exit 0 is green")
	o.fixOptions.define(flags)
	flags.BoolVarP(&o.detach, "detach", "d", false, "start the task and return at once")
	return a.client(cmd, func(ctx context.Context, args []string) (err error) {
		req := &launchv1.StartTaskRequest{RequestId: ids.New()}
		if req.Sources, err = o.sources(); err != nil {
			return err
		}
		o.gateGiven = flags.Changed("gate")
		if req.Spec, err = o.spec(req.GetSources()[0].GetRepository()); err != nil {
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
		if o.detach {
			return a.showTask(resp.GetTask())
		}
		a.progress.Notef("Task %s", ids.Short(resp.GetTask().GetId()))
		return a.followTask(ctx, resp.GetTask(), true)
	})
}

func (o *runOptions) sources() (sources []*materializerv1.Source, err error) {
	repos := o.repos
	if len(repos) == 0 {
		repos = []string{"."}
	}
	for _, repo := range repos {
		if strings.Contains(repo, "://") {
			return nil, usage("--repo takes a path; clone the repository first")
		}
		source := &materializerv1.Source{Repository: repo}
		// A directory may have a # in its name.
		if _, err := os.Stat(repo); err != nil && strings.Contains(repo, "#") {
			i := strings.LastIndexByte(repo, '#')
			source.Repository, source.Base = repo[:i], repo[i+1:]
		}
		if source.Repository, err = absolute(source.GetRepository()); err != nil {
			return nil, err
		}
		sources = append(sources, source)
	}
	return sources, nil
}

func absolute(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err == nil && !utf8.ValidString(path) {
		err = usage("the path %q is not UTF-8; rename the directory", path)
	}
	return path, err
}

func (o *runOptions) spec(repository string) (spec *launchv1.TaskSpec, err error) {
	file, err := config.Load()
	if err != nil {
		return nil, usage("%v", err)
	}
	defaults := file.For(repository)
	spec = &launchv1.TaskSpec{}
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
	} else if o.with != "" || o.llm != "" {
		err = usage("--with and --llm fix a red gate, and there is none; give --gate too")
	}
	return spec, err
}
