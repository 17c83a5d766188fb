// Package command runs gates and fixers.
package command

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/host"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	"github.com/recoup/recoup/services/executor/internal/gateoutput"
	"github.com/recoup/recoup/services/executor/internal/llm"
	"github.com/recoup/recoup/services/executor/internal/repoint"
)

const (
	streamedBytes = 1 << 20
	headBytes     = 16 << 10
	tailBytes     = 48 << 10
)

// Server implements CommandService.
type Server struct {
	executorv1.UnimplementedCommandServiceServer
	briefs string
	host   *host.Host
	built  *gateoutput.Table
}

// Open returns a server that keeps the briefs of running commands in dir.
func Open(dir string, h *host.Host, built *gateoutput.Table) (*Server, error) {
	return &Server{briefs: dir, host: h, built: built}, errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o700))
}

// AskModel implements CommandService.
func (s *Server) AskModel(req *executorv1.AskModelRequest, stream grpc.ServerStreamingServer[executorv1.AskModelResponse]) error {
	return operation.Serve(stream.Context(), s.host.Operations, req.GetOperation(),
		func(ctx context.Context, op *operation.Op) (*executorv1.ModelReply, error) {
			return llm.Ask(ctx, op, s.host.Processes, req)
		},
		func(p *hostv1.Progress, result *executorv1.ModelReply) error {
			return stream.Send(&executorv1.AskModelResponse{Progress: p, Result: result})
		})
}

// RunCommand implements CommandService.
func (s *Server) RunCommand(req *executorv1.RunCommandRequest, stream grpc.ServerStreamingServer[executorv1.RunCommandResponse]) error {
	if err := commands.Check("command", req.GetCommand()); err != nil {
		return err
	}
	if !filepath.IsAbs(req.GetDirectory()) {
		return apierr.Invalid("the command's directory must be an absolute path")
	}
	return operation.Serve(stream.Context(), s.host.Operations, req.GetOperation(),
		func(ctx context.Context, op *operation.Op) (*commonv1.CommandResult, error) {
			return s.run(ctx, op, req)
		},
		func(p *hostv1.Progress, result *commonv1.CommandResult) error {
			return stream.Send(&executorv1.RunCommandResponse{Progress: p, Result: result})
		})
}

func (s *Server) run(ctx context.Context, op *operation.Op, req *executorv1.RunCommandRequest) (*commonv1.CommandResult, error) {
	dir, err := repoint.Directory(req.GetScratch(), req.GetDirectory())
	if err != nil {
		return nil, err
	}
	move := repoint.Into(req.GetScratch()).WithHome(op.Env)
	line := move.Text(req.GetCommand().GetLine())
	spec := proc.Spec{Argv: move.Each(req.GetCommand().GetArgv()), Dir: dir, Env: move.Env(op.Env)}
	if line != "" {
		spec.Argv = proc.Shell(line)
	}
	if info, err := os.Stat(spec.Dir); err != nil && !paths.IsMissing(err) {
		return nil, apierr.Fault(apierr.Generic, nil, "the directory to run in cannot be read: %v", err)
	} else if err != nil || !info.IsDir() {
		return nil, apierr.Fault(apierr.SourceMissing, nil, "there is no directory %s to run in; check the path", req.GetDirectory())
	}
	if req.GetBrief() != "" {
		brief := filepath.Join(s.briefs, ids.New()+".md")
		if err := os.WriteFile(brief, op.Redactor.Bytes([]byte(move.Text(req.GetBrief()))), 0o600); err != nil {
			return nil, err
		}
		defer os.Remove(brief)
		spec.Env = spec.Env.With("RECOUP_BRIEF_FILE=" + brief)
	}

	if req.GetAtMostOnce() {
		if err := op.PassPointOfNoReturn(apierr.Fault(apierr.TurnInterrupted, nil, "the host stopped during the command")); err != nil {
			return nil, err
		}
	}

	// Of a task's commands, only its gate runs outside a scratch copy.
	if taskID := req.GetOperation().GetTaskId(); taskID != "" && req.GetScratch() == nil {
		done := s.built.Watch(ctx, git.New(s.host.Processes, op.Env, ""), taskID)
		defer done()
	}

	kept := clip.NewBuffer(headBytes, tailBytes)
	out := commands.Redactor(req.GetCommand(), op.Env).NewWriter(io.MultiWriter(kept, op.Output(streamedBytes)))
	spec.Stdout, spec.Stderr = out, out
	limited, cancel := context.WithTimeout(ctx, commands.Timeout(req.GetCommand().GetTimeout()))
	defer cancel()
	began := time.Now()
	state, err := s.host.Processes.Run(limited, spec)
	if errors.Is(err, exec.ErrNotFound) {
		return nil, notFound(spec.Argv[0], nil)
	}
	if err := errors.Join(err, out.Flush(), ctx.Err()); err != nil {
		return nil, err
	}

	result := &commonv1.CommandResult{
		Status: statusOf(state.ExitCode(), limited.Err() != nil), ExitCode: int32(state.ExitCode()),
		Output: kept.Bytes(), Duration: durationpb.New(time.Since(began)),
	}
	for _, program := range missingPrograms(line, state.ExitCode(), spec) {
		if bytes.Contains(result.GetOutput(), []byte(program+":")) {
			return nil, notFound(program, result.GetOutput())
		}
	}
	return result, nil
}

func statusOf(exitCode int, timedOut bool) commonv1.CommandStatus {
	// A shell reports its child's death by signal N as 128+N.
	const shellKilled, shellTerminated = 128 + 9, 128 + 15
	switch {
	case timedOut:
		return commonv1.CommandStatus_COMMAND_STATUS_TIMED_OUT
	case exitCode == 0:
		return commonv1.CommandStatus_COMMAND_STATUS_PASSED
	case exitCode < 0, exitCode == shellKilled, exitCode == shellTerminated:
		return commonv1.CommandStatus_COMMAND_STATUS_KILLED
	}
	return commonv1.CommandStatus_COMMAND_STATUS_FAILED
}
