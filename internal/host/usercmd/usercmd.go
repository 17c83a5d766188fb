// Package usercmd runs a command that a user gave: a gate, a fixer, a set-up
// command or a hook. Its time is limited, and its output redacted, streamed and kept.
package usercmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/commands"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

const (
	streamedBytes = 1 << 20
	headBytes     = 16 << 10
	tailBytes     = 48 << 10
)

// Spec says what to run, and where.
type Spec struct {
	Command *commonv1.Command
	Dir     string
	Env     environ.Env
}

// Result is how a command ended.
type Result struct {
	// Output is the start and the end of both streams, redacted.
	Output []byte

	// state is nil if the time ran out before the command began.
	state           *os.ProcessState
	timedOut        bool
	limit, duration time.Duration
}

// Run runs a command as part of an operation. A failing exit or a timeout is a
// result, not an error. A program that is not there gives exec.ErrNotFound.
func Run(ctx context.Context, procs *proc.Supervisor, op *operation.Op, spec Spec) (Result, error) {
	argv := spec.Command.GetArgv()
	if line := spec.Command.GetLine(); line != "" {
		argv = proc.Shell(line)
	}
	kept := clip.NewBuffer(headBytes, tailBytes)
	out := commands.Redactor(spec.Command, op.Env).NewWriter(io.MultiWriter(kept, op.Output(streamedBytes)))

	limit := commands.Timeout(spec.Command.GetTimeout())
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	began := time.Now()
	state, err := procs.Run(limited, proc.Spec{Argv: argv, Dir: spec.Dir, Env: spec.Env, Stdout: out, Stderr: out})
	if errors.Is(err, context.DeadlineExceeded) {
		err = nil
	}
	err = errors.Join(err, out.Flush(), ctx.Err())
	return Result{
		Output:   kept.Bytes(),
		state:    state,
		timedOut: limited.Err() != nil,
		limit:    limit,
		duration: time.Since(began),
	}, err
}

// Failure says how the command failed, or is nil if it passed.
func (r Result) Failure() error {
	switch {
	case r.timedOut:
		return fmt.Errorf("it took longer than %v", r.limit)
	case r.state.ExitCode() != 0:
		return errors.New(r.state.String())
	}
	return nil
}

// Proto returns the result as the contract has it.
func (r Result) Proto() *commonv1.CommandResult {
	return &commonv1.CommandResult{
		Status:   r.status(),
		ExitCode: int32(r.state.ExitCode()),
		Output:   r.Output,
		Duration: durationpb.New(r.duration),
	}
}

func (r Result) status() commonv1.CommandStatus {
	// A shell reports its child's death by signal N as 128+N.
	const shellKilled, shellTerminated = 128 + 9, 128 + 15
	switch code := r.state.ExitCode(); {
	case r.timedOut:
		return commonv1.CommandStatus_COMMAND_STATUS_TIMED_OUT
	case code == 0:
		return commonv1.CommandStatus_COMMAND_STATUS_PASSED
	case code < 0, code == shellKilled, code == shellTerminated:
		return commonv1.CommandStatus_COMMAND_STATUS_KILLED
	}
	return commonv1.CommandStatus_COMMAND_STATUS_FAILED
}
