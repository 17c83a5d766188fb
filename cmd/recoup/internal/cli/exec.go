package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/control/transport"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/host/inuse"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/ports"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

// exitNotFound is a shell's status for a program that it cannot find.
const exitNotFound exitStatus = 127

func checkHasWorktree(t *launchv1.Task) error {
	if t.GetWorkspacePath() == "" {
		return apierr.New(apierr.WrongState, "task %s has no worktree yet; `recoup task show %[1]s` says why", ids.Short(t.GetId()))
	}
	return nil
}

func (a *app) pathCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "path ID", Short: "Print the directory that the task's agent works in", Example: `  cd "$(recoup task path 3f2a)"`}
	return a.onTask(cmd, func(_ context.Context, t *launchv1.Task) error {
		if err := checkHasWorktree(t); err != nil {
			return err
		}
		host := t.GetSpec().GetHost()
		return a.result(&launchv1.TaskPath{Path: t.GetWorkspacePath(), Host: host}, func() {
			if host != hostclient.Local {
				a.progress.Notef("That is on %s. `recoup task exec %s` opens a shell there.", transport.Describe(host), ids.Short(t.GetId()))
			}
			a.out.Value(t.GetWorkspacePath())
		})
	})
}

func (a *app) execCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec ID [-- COMMAND...]",
		Short: "Run a command in the task's worktree, or open a shell there",
		Long: `Run a command in the task's worktree, or open a shell there.

It works on any host, also during a turn, and exits with the command's status. RECOUP_PORT
has the first of the task's ten ports. On this machine the command has your shell's variables, and
on another host the task's.`,
		Example: `  recoup task exec 3f2a -- go test ./...
  recoup task exec 3f2a -- sh -c 'npm run dev -- --port $RECOUP_PORT'
  recoup task exec 3f2a`,
		Args:              takes(1, math.MaxInt),
		ValidArgsFunction: anyFile,
	}
	return withoutJSON(a.client(cmd, func(ctx context.Context, args []string) error {
		t, err := a.findTask(ctx, args[0])
		if err = cmp.Or(err, checkHasWorktree(t)); err != nil {
			return err
		}
		argv := args[1:]
		if t.GetSpec().GetHost() == hostclient.Local && !a.env.GetExtendsHost() {
			err = a.execHere(t, argv)
		} else {
			err = a.execOnHost(ctx, t, argv)
		}
		if apierr.FaultOf(err).GetCategory() == apierr.ToolMissing {
			a.progress.Printf("recoup: %s", a.explain(err))
			return exitNotFound
		}
		return err
	}))
}

// execHere runs the command as this process's child, so that it has the terminal itself.
func (a *app) execHere(t *launchv1.Task, argv []string) error {
	dir := t.GetWorkspacePath()
	if _, err := os.Stat(dir); err != nil {
		return apierr.New(apierr.NotFound, "there is no directory %q to run in; a prompt makes the task's worktree again", dir)
	}
	env, err := a.variables(environ.Own().Without(git.RepositoryVariables...))
	if err != nil {
		return err
	}
	env = ports.With(env, t.GetFirstPort()).With("RECOUP_TASK_ID="+t.GetId(), "PWD="+dir)
	if len(argv) == 0 {
		argv = []string{userShell(env)}
	}
	path, err := env.LookPath(argv[0], dir)
	if err != nil {
		return apierr.Fault(apierr.ToolMissing, nil, "there is no program %q; check its spelling, and for a line of shell write: -- sh -c 'LINE'", argv[0])
	}
	defer inuse.Hold(dir)()
	child := &exec.Cmd{Path: path, Args: argv, Dir: dir, Env: env.Exported(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGHUP)
	defer signal.Stop(signals)
	if err := child.Start(); err != nil {
		return fmt.Errorf("%s cannot be run: %w", argv[0], err)
	}
	go func() {
		for s := range signals {
			// The terminal sends its own keys' signals to the child too.
			if s == syscall.SIGTERM || s == syscall.SIGHUP || !isTerminal(os.Stdin) {
				_ = child.Process.Signal(s) // It fails only once the child has gone.
			}
		}
	}()
	if err := child.Wait(); !errors.As(err, new(*exec.ExitError)) {
		return err
	}
	return exitStatus(proc.ExitStatus(child.ProcessState))
}

func userShell(env environ.Env) string {
	if runtime.GOOS == "windows" {
		return cmp.Or(env.Get("COMSPEC"), "cmd.exe")
	}
	return cmp.Or(env.Get("SHELL"), "sh")
}
