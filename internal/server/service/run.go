package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/recoup/recoup/internal/server/buildinfo"
	"github.com/recoup/recoup/internal/server/rpc"
	"github.com/recoup/recoup/internal/server/statedir"
	"github.com/recoup/recoup/internal/server/telemetry"
)

// Observe sets up the process's logs and traces. Call flush before it exits.
func Observe(ctx context.Context, config Config, definitions []Definition) (log *slog.Logger, flush func(), err error) {
	log = telemetry.NewLogger(os.Stderr, config.LogLevel)
	slog.SetDefault(log)
	name := "recoup"
	if len(definitions) == 1 {
		name += "-" + string(definitions[0].Name)
	}
	traces, err := telemetry.Start(ctx, name, log)
	if err != nil {
		return nil, nil, fmt.Errorf("the OTEL_* variables: %w", err)
	}
	return log, func() { telemetry.Flush(ctx, traces, log) }, nil
}

// Run serves the services on config.Listen until ctx ends.
func Run(ctx context.Context, config Config, definitions ...Definition) error {
	address, err := rpc.ParseAddress(config.Listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	home, err := statedir.Home()
	if err != nil {
		return err
	}
	log, flush, err := Observe(ctx, config, definitions)
	if err != nil {
		return err
	}
	defer flush()
	listener, err := config.Security.Listen(ctx, address)
	if err != nil {
		return err
	}
	defer listener.Close()
	process, err := OpenLasting(ctx, home, config, log, definitions...)
	if err != nil {
		return err
	}
	log.Info("serving", "address", listener.Addr().String(), "services", process.runtime.names, "version", buildinfo.Version())
	return process.Serve(ctx, listener)
}

// Main is the whole main function of a program that runs one service.
func Main(definition Definition) {
	readConfig := Flags(pflag.CommandLine)
	pflag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	config, err := readConfig()
	if config.Listen == "" || pflag.NArg() > 0 {
		err = errors.New("give --listen ADDR and no arguments; --help lists the settings")
	}
	status := 2
	if err == nil {
		status, err = 1, Run(ctx, config, definition)
	}
	stop()
	if err != nil {
		fmt.Fprintf(os.Stderr, "recoup-%s: %v\n", definition.Name, err)
		os.Exit(status)
	}
}
