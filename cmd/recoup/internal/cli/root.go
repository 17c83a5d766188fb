// Package cli is the recoup command. It is a client of the API like any other.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/server/buildinfo"
	"github.com/recoup/recoup/internal/server/service"
)

// exitStatus ends a command that has said all there is to say.
type exitStatus int

const (
	exitFailed      exitStatus = 1
	exitUsage       exitStatus = 2
	exitWaiting     exitStatus = 3
	exitInterrupted exitStatus = 130
)

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// usage is an error in how a command was called.
func usage(format string, args ...any) error { return apierr.Invalid(format, args...) }

// Main runs the command line, and returns its exit status.
func Main(services []service.Definition) int {
	buildinfo.Build()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second Ctrl-C ends the process at once.

	a := &app{services: services, out: view.New(os.Stdout), progress: view.New(os.Stderr), ending: make(chan struct{})}
	defer a.close()
	cmd, err := a.root().ExecuteContextC(ctx)
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		return int(status)
	}
	if ctx.Err() != nil {
		return int(exitInterrupted)
	}
	a.progress.Printf("recoup: %s", a.explain(err))
	if !a.began {
		a.progress.Printf("See `%s --help`.", cmd.CommandPath())
		return int(exitUsage)
	}
	return int(statusOf(err))
}

func statusOf(err error) exitStatus {
	if apierr.Is(err, apierr.InvalidArgument) || apierr.Is(err, apierr.AmbiguousID) {
		return exitUsage
	}
	return exitFailed
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "recoup",
		Short: "Run coding agents, and get their tasks through the failures that usually need a person",
		Example: `  recoup drill
  recoup run "Add a --verbose flag" --agent claude --gate "go test ./..."
  recoup task list
  recoup fix --agent claude -- go test ./...`,
		Version:       buildinfo.Version(),
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, args []string) error {
			err := cmp.Or(cmd.ValidateFlagGroups(), fromVariables(cmd), checkText(cmd, args))
			a.began = err == nil
			a.hasReader = !cmd.Hidden && cmd.Name() != "mcp"
			// A command that calls a server depends on that server's disk instead.
			if a.began && a.server == "" {
				a.watchOwnDisk(cmd.Context())
			}
			return err
		},
	}
	cobra.EnableCommandSorting = false
	section(root, "Work", a.runCommand(), a.taskCommand(), a.fixCommand(), a.recoveryCommand(), a.rulesCommand(), a.uiCommand())
	section(root, "Check your set-up", a.drillCommand(), a.doctorCommand(), a.cacheCommand())
	section(root, "Serve", a.daemonCommand(), a.serveCommand(), a.mcpCommand(), a.acpCommand())
	root.AddCommand(a.hostCommand(), &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) { a.out.Printf("recoup %s", buildinfo.Version()) },
	})
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		if !cmd.Runnable() {
			refuseUnknown(cmd)
		}
	}
	tidyHelp(root)
	a.completeFlags(root)
	return root
}

// checkText refuses what the API's strings cannot carry. The arguments of acp go to no API.
func checkText(cmd *cobra.Command, args []string) (err error) {
	check := func(what string, values ...string) {
		if i := slices.IndexFunc(values, func(value string) bool { return !utf8.ValidString(value) }); i >= 0 {
			err = fmt.Errorf("%s %q is not UTF-8 text", what, values[i])
		}
	}
	if cmd.Name() != "acp" {
		check("the argument", args...)
	}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Name != "env" && flag.Name != "prompt" { // Variables travel as bytes, and a fixer's prompt is cleaned.
			check("--"+flag.Name, flag.Value.String())
		}
	})
	return err
}

// fromVariables reads RECOUP_* for the flags that say how to reach a server, or to be one.
// The settings read those for a task. The others, such as --yes, are decisions, and must be typed.
func fromVariables(cmd *cobra.Command) error {
	for _, name := range []string{"server", "recovery-server", "tls-ca", "tls-cert", "tls-key", "idle-timeout"} {
		if flag := cmd.Flags().Lookup(name); flag != nil {
			if err := service.FromVariable(flag); err != nil {
				return err
			}
		}
	}
	return nil
}

// group returns a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short}
	cmd.AddCommand(commands...)
	return cmd
}

// takes checks the number of arguments, and names them if it is wrong.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least {
			return fmt.Errorf("an argument is missing; the usage is: %s", cmd.UseLine())
		} else if len(args) > most {
			return fmt.Errorf("%q is one argument too many; put quotes around text that has spaces", args[most])
		}
		return nil
	}
}
