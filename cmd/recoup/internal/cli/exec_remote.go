package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/server/rpc"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

// execOnHost has the task's host run a command, at a terminal of its own if this command is at one.
func (a *app) execOnHost(ctx context.Context, t *launchv1.Task, argv []string) error {
	if len(a.extraEnv) > 0 {
		return usage("on another host the command has the task's variables, so --env does nothing; write: -- env NAME=VALUE COMMAND")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := a.workspaces.ExecInTask(ctx)
	if err != nil {
		return err
	}
	var sending sync.Mutex
	send := func(req *launchv1.ExecInTaskRequest) error {
		sending.Lock()
		defer sending.Unlock()
		return stream.Send(req)
	}
	// A send that fails only says that the stream has ended. The receive below says why.
	first := &launchv1.ExecInTaskRequest{TaskId: t.GetId(), Argv: argv}
	if isTerminal(os.Stdin) && isTerminal(os.Stdout) {
		before, err := term.MakeRaw(int(os.Stdin.Fd()))
		if err != nil {
			return err
		}
		defer term.Restore(int(os.Stdin.Fd()), before) //nolint:errcheck // It fails only if the terminal has gone.
		first.Terminal = &commonv1.Terminal{Size: terminalSize(), Type: os.Getenv("TERM")}
	}
	_ = send(first)
	if first.GetTerminal() != nil {
		go watchSize(ctx, first.GetTerminal().GetSize(), func(size *commonv1.TerminalSize) {
			_ = send(&launchv1.ExecInTaskRequest{Input: &commonv1.ExecInput{Size: size}})
		})
	}
	go func() {
		_, _ = io.Copy(rpc.ChunkWriter(func(chunk []byte) error {
			return send(&launchv1.ExecInTaskRequest{Input: &commonv1.ExecInput{Stdin: chunk}})
		}), os.Stdin)
		_ = send(&launchv1.ExecInTaskRequest{Input: &commonv1.ExecInput{CloseStdin: true}})
	}()

	for resp, err := range rpc.Messages(stream, nil) {
		if err != nil {
			return err
		}
		output := resp.GetOutput()
		if output.ExitCode != nil {
			return exitStatus(output.GetExitCode())
		}
		_, outErr := os.Stdout.Write(output.GetStdout())
		_, err = os.Stderr.Write(output.GetStderr())
		if err = errors.Join(outErr, err); err != nil {
			return err
		}
	}
	return errors.New("the host did not say how the command ended")
}

func terminalSize() *commonv1.TerminalSize {
	columns, rows, _ := term.GetSize(int(os.Stdout.Fd())) // Zero is how a terminal says that it does not know.
	return &commonv1.TerminalSize{Columns: uint32(columns), Rows: uint32(rows)}
}

// watchSize looks now and then, since Windows has no signal for a resize.
func watchSize(ctx context.Context, last *commonv1.TerminalSize, resized func(*commonv1.TerminalSize)) {
	for tick := time.Tick(250 * time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		if size := terminalSize(); !proto.Equal(size, last) {
			last = size
			resized(size)
		}
	}
}
