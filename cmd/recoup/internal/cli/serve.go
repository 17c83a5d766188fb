package cli

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/recoup/recoup/cmd/recoup/internal/daemon"
	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/model/settings"
	"github.com/recoup/recoup/internal/server/service"
)

func (a *app) serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve [launch|recovery|materializer|executor]...",
		Short: "Run the services in the foreground: all four, or those named",
		Long: `Run the services in the foreground: all four, or those named.

With no --listen, this takes the place of your daemon. Over TCP every call needs
the bearer token in RECOUP_TOKEN, RECOUP_READ_TOKEN for reading, or a client
certificate, and beyond loopback it needs TLS. Whoever can write can run commands
on the hosts. With --db, any number of launch and recovery replicas work as one.`,
		Example: `  recoup serve
  RECOUP_TOKEN=... recoup serve recovery --listen 127.0.0.1:7102 \
    --executor 127.0.0.1:7104`,
	}
	for _, d := range a.services {
		cmd.ValidArgs = append(cmd.ValidArgs, string(d.Name))
	}
	cmd.Args = cobra.OnlyValidArgs
	readConfig := service.Flags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if err := boundCheckpoints(cmd.Flags()); err != nil {
			return err
		}
		config, err := readConfig()
		if err != nil {
			return usage("%v", err)
		}
		chosen := slices.DeleteFunc(slices.Clone(a.services), func(d service.Definition) bool {
			return len(names) > 0 && !slices.Contains(names, string(d.Name))
		})
		ctx, stopListening := untilHangup(cmd.Context())
		defer stopListening()
		if config.Listen != "" {
			return service.Run(ctx, config, chosen...)
		}
		if len(chosen) < len(a.services) {
			return usage("your daemon's place takes all four services; give --listen to run only some")
		}
		d, err := daemon.Find()
		if err != nil {
			return err
		}
		return d.Replace(ctx, config, chosen)
	}
	return cmd
}

func (a *app) daemonCommand() *cobra.Command {
	onDaemon := func(use, short string, run func(*cobra.Command, daemon.Daemon) error) *cobra.Command {
		return &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
			d, err := daemon.Find()
			if err != nil {
				return err
			}
			return run(cmd, d)
		}}
	}

	start := onDaemon("start", "Start the daemon, as any command that needs it does", func(cmd *cobra.Command, d daemon.Daemon) error {
		if _, err := a.dial(cmd.Context(), ""); err != nil {
			return err
		}
		return a.daemonStatus(cmd, d)
	})
	status := onDaemon("status", "Say whether the daemon runs, and list its spares; exit with 1 if not", a.daemonStatus)
	for _, cmd := range []*cobra.Command{start, status} {
		cmd.Flags().BoolVar(&a.json, "json", false, "print the result as one JSON object")
	}
	stop := onDaemon("stop", "Stop the daemon; a turn is interrupted, and a run goes on after the next start", func(cmd *cobra.Command, d daemon.Daemon) error {
		err := d.Stop(cmd.Context(), false)
		if err == nil || errors.Is(err, daemon.ErrNotRunning) {
			a.out.Printf("The daemon is stopped.")
			return nil
		}
		return err
	})

	return group("daemon", "Control the process that serves you", start, status, stop, a.daemonRunCommand())
}

// daemonRunCommand is the process itself, with the named services or else all.
func (a *app) daemonRunCommand(names ...service.Name) *cobra.Command {
	var idle time.Duration
	cmd := &cobra.Command{Use: "run", Short: "Be the daemon", Hidden: true, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		d, findErr := daemon.Find()
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		readConfig := service.Flags(flags)
		boundsErr := boundCheckpoints(flags)
		config, err := readConfig()
		if err := errors.Join(findErr, boundsErr, err); err != nil {
			return err
		}
		// Of the caller's RECOUP_* settings, those for a server do not apply.
		own := service.Config{
			LogLevel:        config.LogLevel,
			HostTimeout:     config.HostTimeout,
			MaxAgents:       config.MaxAgents,
			CheckpointDays:  config.CheckpointDays,
			CheckpointSpace: config.CheckpointSpace,
		}
		return d.Run(cmd.Context(), own, max(idle, time.Second), service.Only(a.services, names...))
	}}
	cmd.Flags().DurationVar(&idle, "idle-timeout", 15*time.Minute, "exit after this long with no client and no work")
	return cmd
}

// boundCheckpoints makes the settings file's bounds the defaults of a server's flags.
func boundCheckpoints(flags *pflag.FlagSet) error {
	file, err := settings.Load()
	if err != nil {
		// A typing mistake must not cost checkpoints, so none is dropped. Commands report the file.
		file = &settings.File{CheckpointDays: "100000", CheckpointSpace: "1EiB"}
	}
	for name, value := range map[string]string{"checkpoint-days": file.CheckpointDays, "checkpoint-space": file.CheckpointSpace} {
		if value == "" || flags.Changed(name) {
			continue
		}
		if err := flags.Lookup(name).Value.Set(value); err != nil {
			return usage("%s: %s: %v", settings.Path(), strings.ReplaceAll(name, "-", "_"), err)
		}
	}
	return nil
}

func (a *app) daemonStatus(cmd *cobra.Command, d daemon.Daemon) error {
	status, err := d.Status(cmd.Context())
	if err != nil {
		return err
	}
	return a.result(status, func() {
		state := "idle"
		if status.GetBusy() {
			state = "busy"
		}
		a.out.Printf("The daemon is running as process %d, and is %s.", status.GetPid(), state)
		facts := [][]string{{"Version", status.GetVersion()}, {"Socket", d.Socket}, {"Log", d.Log()}}
		a.out.Table("  ", nil, append(facts, view.SpareFacts(status.GetSpares())...))
	})
}
