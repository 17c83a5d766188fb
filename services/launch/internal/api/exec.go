package api

import (
	"context"

	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/server/rpc"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
)

// ExecInTask implements TaskWorkspaceService.
func (s *Server) ExecInTask(caller grpc.BidiStreamingServer[pb.ExecInTaskRequest, pb.ExecInTaskResponse]) error {
	first, err := caller.Recv()
	if err != nil {
		return err
	}
	ctx, t, host, err := s.find(caller.Context(), first.GetTaskId())
	if err != nil {
		return err
	}
	if t.GetWorkspacePath() == "" {
		return apierr.New(apierr.WrongState, "task %s has no worktree yet; let it launch first", ids.Short(t.GetId()))
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	host.Greet(nil) // A host that was gone may be back.
	command, err := host.Commands.Exec(ctx)
	if err != nil {
		return host.Explain(err)
	}
	// A send that fails only says that the stream has ended. The receive below says why.
	_ = command.Send(&executorv1.ExecRequest{Start: &executorv1.ExecStart{
		Argv:          first.GetArgv(),
		Terminal:      first.GetTerminal(),
		Directory:     t.GetWorkspacePath(),
		EnvironmentId: t.GetEnvironmentId(),
		TaskId:        t.GetId(),
		FirstPort:     t.GetFirstPort(),
	}})
	go func() {
		for req, err := first, error(nil); err == nil; req, err = caller.Recv() {
			if command.Send(&executorv1.ExecRequest{Input: req.GetInput()}) != nil {
				return
			}
		}
		_ = command.CloseSend() // It never fails.
	}()
	for resp, err := range rpc.Messages(command, nil) {
		if err == nil {
			err = caller.Send(&pb.ExecInTaskResponse{Output: resp.GetOutput()})
		}
		if err != nil {
			return host.Explain(err)
		}
	}
	return nil
}
