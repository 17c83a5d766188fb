// Package command runs gates and fixers.
package command

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"

	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/base/keylock"
	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/host"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/host/usercmd"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
	"github.com/recoup/recoup/internal/model/ports"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	"github.com/recoup/recoup/services/executor/internal/gateoutput"
	"github.com/recoup/recoup/services/executor/internal/llm"
	"github.com/recoup/recoup/services/executor/internal/porttable"
	"github.com/recoup/recoup/services/executor/internal/repoint"
	"github.com/recoup/recoup/services/executor/internal/store/gobstore"
)

// Server implements CommandService.
type Server struct {
	executorv1.UnimplementedCommandServiceServer
	briefs string
	host   *host.Host
	built  *gateoutput.Table
	ports  *porttable.Table
	// execs counts the commands that run for people.
	execs atomic.Int32

	copies     Copies
	baseGates  gobstore.Store[baseGate]
	byBaseGate keylock.Locks
}

// Open returns a server that keeps the briefs of running commands, and the results of gates on bases, under dir.
func Open(dir string, h *host.Host, built *gateoutput.Table, copies Copies, ports *porttable.Table) (_ *Server, err error) {
	s := &Server{briefs: filepath.Join(dir, "briefs"), host: h, built: built, copies: copies, ports: ports}
	s.baseGates, err = openBaseGates(filepath.Join(dir, "base-gates"))
	return s, errors.Join(err, os.RemoveAll(s.briefs), os.MkdirAll(s.briefs, 0o700))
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
	command := &commonv1.Command{
		Line:    move.Text(req.GetCommand().GetLine()),
		Argv:    move.Each(req.GetCommand().GetArgv()),
		Timeout: req.GetCommand().GetTimeout(),
	}
	spec := usercmd.Spec{Command: command, Dir: dir, Env: move.Env(op.Env)}
	// A task's command that comes with no ports runs in the copy where a conflict is resolved.
	if ref := req.GetOperation(); req.GetScratch() != nil || ref.GetTaskId() != "" && ref.GetFirstPort() == 0 {
		spec.Env = ports.With(spec.Env, s.ports.Lend())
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

	ended, err := usercmd.Run(ctx, s.host.Processes, op, spec)
	if missing, ok := errors.AsType[*exec.Error](err); ok && errors.Is(missing, exec.ErrNotFound) {
		return nil, notFound(missing.Name, nil)
	} else if err != nil {
		return nil, err
	}
	result := ended.Proto()
	for _, program := range missingPrograms(spec, int(result.GetExitCode())) {
		if bytes.Contains(result.GetOutput(), []byte(program+":")) {
			return nil, notFound(program, result.GetOutput())
		}
	}
	return result, nil
}
