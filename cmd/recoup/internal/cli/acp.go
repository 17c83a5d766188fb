package cli

import (
	"context"
	"errors"
	"math"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/recoup/recoup/cmd/recoup/internal/relay"
	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/host/npmruntime"
	"github.com/recoup/recoup/internal/model/agents"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
	"github.com/recoup/recoup/internal/model/settings"
	"github.com/recoup/recoup/internal/server/statedir"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

func (a *app) acpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "acp AGENT [ARG]...",
		Short: "Be an agent on stdio, healed first: for editors",
		Long: `Be an agent on stdio, healed first: for editors.

The agent is installed if need be, and a broken npx cache is repaired. ACP then
passes through unchanged. Recoup's own words go to stderr, and no daemon is used.`,
		Example: "  recoup acp claude\n  recoup acp npm:@acme/agent@1.2.3 --acp",
		Args:    takes(1, math.MaxInt),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := settings.Load()
			if err != nil {
				return err
			}
			agent, err := file.EditorAgent(args[0])
			if err != nil {
				return err
			}
			// Unlike a task, an editor's agent ends with its terminal.
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP)
			defer stop()
			code, err := a.beAgent(ctx, agent, args[1:])
			if err != nil {
				safe := apierr.Safe(err, redact.New(os.Environ()))
				a.progress.Output(safe.Fault.GetDetails())
				return safe
			} else if code < 0 {
				return exitFailed
			}
			return exitStatus(code)
		},
	}
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func (a *app) beAgent(ctx context.Context, agent *commonv1.Agent, args []string) (exitCode int, err error) {
	dir, err := os.Getwd()
	if err != nil {
		return 0, err
	}
	procs, env := proc.Standalone(), agents.Environment(agent, environ.Own())
	// Editors run the same command in a terminal for an agent's login.
	start, wait := attached()
	if !isTerminal(os.Stdin) {
		r := relay.New(procs, os.Stdin, os.Stdout, os.Stderr)
		start, wait = r.Start, r.Wait
	}

	if agent.GetNpmPackage() == "" {
		err = start(ctx, proc.Spec{Argv: proc.Shell(agent.GetCommandLine() + " " + commands.Join(args...)), Dir: dir, Env: env}, func([]byte) bool { return false })
		if crash, ok := errors.AsType[*npmruntime.Crash](err); ok {
			return 0, crash.Err
		} else if err != nil {
			return 0, err
		}
		return wait()
	}
	pkg, pkgErr := agents.ParsePackage(agent.GetNpmPackage())
	home, err := statedir.Home()
	if err = errors.Join(pkgErr, err); err != nil {
		return 0, err
	}
	release, err := npmruntime.New(home, procs).Start(ctx, npmruntime.Request{Package: pkg, Env: env, Report: a.progress, Run: func(p npmruntime.Program) error {
		spec := proc.Spec{Argv: slices.Concat([]string{p.Path}, agent.GetArgs(), args), Dir: dir, Env: p.Env}
		return start(ctx, spec, func(output []byte) bool { return !p.LastTry && p.Damaged(output) })
	}})
	if err != nil {
		return 0, err
	}
	defer release()
	return wait()
}

// attached runs a program on this command's own terminal.
func attached() (start func(context.Context, proc.Spec, func([]byte) bool) error, wait func() (int, error)) {
	var cmd *exec.Cmd
	start = func(_ context.Context, spec proc.Spec, _ func([]byte) bool) error {
		cmd = exec.Command(spec.Argv[0], spec.Argv[1:]...)
		cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = spec.Env, os.Stdin, os.Stdout, os.Stderr
		if err := cmd.Start(); err != nil {
			return &npmruntime.Crash{Output: []byte(err.Error()), Err: err}
		}
		return nil
	}
	return start, func() (int, error) {
		_ = cmd.Wait() // The exit code says it.
		return cmd.ProcessState.ExitCode(), nil
	}
}
