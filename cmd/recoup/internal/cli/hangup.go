package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// untilHangup returns a context that also ends when the terminal is closed. It is for
// a command that has children of its own: they are in other sessions, so the hangup
// does not reach them, and the command must live long enough to end them.
func untilHangup(ctx context.Context) (_ context.Context, stop func()) {
	// A hangup also ends the `tee` that a command writes to. Unless SIGPIPE
	// is asked for, the next line of output would then kill this process.
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE)

	stopListening := func() {}
	// Under nohup, the command is meant to outlive its terminal.
	if !signal.Ignored(syscall.SIGHUP) {
		ctx, stopListening = signal.NotifyContext(ctx, syscall.SIGHUP)
	}
	return ctx, func() {
		stopListening()
		signal.Stop(brokenPipes)
	}
}
