package command

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"

	"github.com/creack/pty"
	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/host/inuse"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/ports"
	"github.com/recoup/recoup/internal/server/rpc"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
)

type execStream = grpc.BidiStreamingServer[executorv1.ExecRequest, executorv1.ExecResponse]

// Exec implements CommandService.
func (s *Server) Exec(stream execStream) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	spec, err := s.execSpec(first.GetStart())
	if err != nil {
		return err
	}
	s.execs.Add(1)
	defer s.execs.Add(-1)
	defer inuse.Hold(spec.Dir)()
	call := &execCall{stream: stream, procs: s.host.Processes}
	var state *os.ProcessState
	if terminal := first.GetStart().GetTerminal(); terminal != nil {
		state, err = call.runAtTerminal(stream.Context(), spec, terminal)
	} else {
		state, err = call.runPiped(stream.Context(), spec)
	}
	if errors.Is(err, exec.ErrNotFound) {
		return apierr.Fault(apierr.ToolMissing, nil, "the task's host has no program %q; check its spelling and PATH", spec.Argv[0])
	} else if err != nil {
		return err
	}
	return call.send(&commonv1.ExecOutput{ExitCode: new(int32(proc.ExitStatus(state)))})
}

// Busy reports whether a person's command is running.
func (s *Server) Busy() bool { return s.execs.Load() > 0 }

func (s *Server) execSpec(start *executorv1.ExecStart) (proc.Spec, error) {
	if info, err := os.Stat(start.GetDirectory()); err != nil || !info.IsDir() {
		return proc.Spec{}, apierr.New(apierr.NotFound, "there is no directory %q to run in; a prompt makes the task's worktree again", start.GetDirectory())
	}
	env := s.host.Environments.FindOrOwn(start.GetEnvironmentId()).With("RECOUP_TASK_ID=" + start.GetTaskId())
	spec := proc.Spec{Argv: start.GetArgv(), Dir: start.GetDirectory(), Env: ports.With(env, start.GetFirstPort())}
	if len(spec.Argv) == 0 {
		spec.Argv = []string{cmp.Or(env.Get("SHELL"), "sh")}
	}
	return spec, nil
}

// execCall is one command, and the caller's stream.
type execCall struct {
	stream execStream
	procs  *proc.Supervisor
	// sending keeps the command's two outputs from using the stream at once.
	sending sync.Mutex
}

func (c *execCall) send(output *commonv1.ExecOutput) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	return c.stream.Send(&executorv1.ExecResponse{Output: output})
}

func (c *execCall) stdout() io.Writer {
	return new(rpc.ChunkWriter(func(chunk []byte) error { return c.send(&commonv1.ExecOutput{Stdout: chunk}) }))
}

func (c *execCall) stderr() io.Writer {
	return new(rpc.ChunkWriter(func(chunk []byte) error { return c.send(&commonv1.ExecOutput{Stderr: chunk}) }))
}

// forwardInput hands the caller's input over until there is no more.
func (c *execCall) forwardInput(take func(*commonv1.ExecInput)) {
	for req, err := range rpc.Messages(c.stream, nil) {
		if err != nil || req.GetInput().GetCloseStdin() {
			return
		}
		take(req.GetInput())
	}
}

func (c *execCall) runPiped(ctx context.Context, spec proc.Spec) (*os.ProcessState, error) {
	childIn, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childIn.Close()
	go func() {
		defer stdin.Close()
		// A write fails once the command has stopped reading, which is its right.
		c.forwardInput(func(input *commonv1.ExecInput) { _, _ = stdin.Write(input.GetStdin()) })
	}()
	spec.Stdin, spec.Stdout, spec.Stderr = childIn, c.stdout(), c.stderr()
	return c.procs.Run(ctx, spec)
}

func (c *execCall) runAtTerminal(ctx context.Context, spec proc.Spec, wanted *commonv1.Terminal) (*os.ProcessState, error) {
	master, terminal, err := pty.Open()
	if err != nil {
		return nil, apierr.New(apierr.WrongState, "the task's host cannot open a terminal (%v); give a command, and pipe its input", err)
	}
	defer master.Close()
	resize := func(size *commonv1.TerminalSize) {
		if size != nil {
			_ = pty.Setsize(master, &pty.Winsize{Cols: uint16(size.GetColumns()), Rows: uint16(size.GetRows())}) // It fails only once the command has gone.
		}
	}
	resize(wanted.GetSize())
	spec.Env = spec.Env.With("TERM=" + cmp.Or(wanted.GetType(), "dumb"))
	spec.Stdin, spec.Stdout, spec.Stderr, spec.OwnsTerminal = terminal, terminal, terminal, true
	process, err := c.procs.Start(ctx, spec)
	terminal.Close()
	if err != nil {
		return nil, err
	}
	go c.forwardInput(func(input *commonv1.ExecInput) {
		resize(input.GetSize())
		_, _ = master.Write(input.GetStdin())
	})
	// The read ends with an error when the last process that has the terminal is gone.
	_, _ = io.Copy(c.stdout(), master)
	return process.Wait()
}
