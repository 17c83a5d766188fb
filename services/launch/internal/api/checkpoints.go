package api

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	"github.com/recoup/recoup/internal/server/rpc"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/launch/internal/jobs"
	"github.com/recoup/recoup/services/launch/internal/task"
	"github.com/recoup/recoup/services/launch/internal/transfer"
)

// ListTaskCheckpoints implements TaskCheckpointService.
func (s *Server) ListTaskCheckpoints(ctx context.Context, req *pb.ListTaskCheckpointsRequest) (*pb.ListTaskCheckpointsResponse, error) {
	ctx, t, host, err := s.findWith(ctx, s.Store.FindEvenRemoved, req.GetTaskId())
	// A call would make a removed task's container again.
	if err != nil || !task.HasReachedHost(t) || t.GetRemoved() && host.IsDisposable() {
		return new(pb.ListTaskCheckpointsResponse), err
	}
	host.Greet(nil) // A host that was gone may be back.
	resp, err := host.Checkpoints.ListCheckpoints(ctx, &executorv1.ListCheckpointsRequest{
		WorkspaceId: t.GetId(),
		PageSize:    req.GetPageSize(),
		PageToken:   req.GetPageToken(),
	})
	if err != nil {
		return nil, host.Explain(err)
	}
	return &pb.ListTaskCheckpointsResponse{Checkpoints: resp.GetCheckpoints(), NextPageToken: resp.GetNextPageToken(), KeptUntil: resp.GetKeptUntil()}, nil
}

// RewindTask implements TaskCheckpointService.
func (s *Server) RewindTask(req *pb.RewindTaskRequest, stream grpc.ServerStreamingServer[pb.RewindTaskResponse]) error {
	job := &pb.Job{Kind: &pb.Job_Rewind{Rewind: &pb.RewindJob{CheckpointId: req.GetCheckpointId()}}}
	var result *executorv1.Rewound
	rewind := func(ctx context.Context, call jobs.Call) (*pb.Task, error) {
		if !task.HasWorktree(call.Task) {
			return nil, errNoWorktree(call.Task)
		}
		call.Observe = func(event *pb.TaskEvent) {
			if rewound := event.GetRewound(); rewound.GetJobId() == job.GetId() {
				result = rewound.GetResult()
			}
		}
		return s.Jobs.Run(ctx, call)
	}
	return s.serveJob(stream.Context(), req, job, rewind, func(u *pb.Update) error {
		resp := &pb.RewindTaskResponse{Update: u}
		if u.GetTask() != nil {
			resp.Rewound = result
		}
		return stream.Send(resp)
	})
}

func errNoWorktree(t *pb.Task) error {
	if t.GetState() == task.Launching {
		return apierr.New(apierr.WrongState, "task %s is still starting, and has no checkpoint yet; `recoup task watch` follows it", ids.Short(t.GetId()))
	}
	return apierr.New(apierr.WrongState,
		"task %s has no worktree, and so no checkpoints; linked folders and checkouts are your own, and Recoup leaves them alone", ids.Short(t.GetId()))
}

// DiffTaskTurn implements TaskCheckpointService.
func (s *Server) DiffTaskTurn(req *pb.DiffTaskTurnRequest, stream grpc.ServerStreamingServer[pb.DiffTaskTurnResponse]) error {
	ctx, t, host, err := s.find(stream.Context(), req.GetTaskId())
	switch {
	case err != nil:
		return err
	case !task.HasWorktree(t):
		return errNoWorktree(t)
	case req.GetTurn() < 1:
		return apierr.Invalid("turns are counted from 1")
	case req.GetTurn() > t.GetTurnNumber():
		return apierr.New(apierr.NotFound, "task %s has had no turn %d; `recoup task checkpoints %[1]s` lists its turns", ids.Short(t.GetId()), req.GetTurn())
	}
	host.Greet(nil)
	diff := &executorv1.DiffTurnRequest{WorkspaceId: t.GetId(), Turn: req.GetTurn(), Redacted: req.GetRedacted(), EnvironmentId: t.GetEnvironmentId()}
	for piece, err := range rpc.Messages(host.Checkpoints.DiffTurn(ctx, diff)) {
		if err != nil {
			return host.Explain(err)
		}
		if err := stream.Send(&pb.DiffTaskTurnResponse{SourceId: piece.GetSourceId(), Diff: piece.GetDiff()}); err != nil {
			return err
		}
	}
	return nil
}

// RestoreTask implements TaskCheckpointService.
func (s *Server) RestoreTask(ctx context.Context, req *pb.RestoreTaskRequest) (*pb.RestoreTaskResponse, error) {
	ctx, t, host, err := s.findWith(ctx, s.Store.FindEvenRemoved, req.GetTaskId())
	if err != nil {
		return nil, err
	}
	gone, err := task.ToRestore(t, time.Now())
	if err != nil {
		return nil, err
	}
	if t.GetRemoved() && host.IsDisposable() {
		return nil, apierr.New(apierr.NotFound, "the checkpoints of task %s go with its container, so it cannot be restored", ids.Short(t.GetId()))
	}
	environmentID, err := s.Jobs.Lend(ctx, t, req.GetEnvironment())
	if err != nil {
		return nil, host.Explain(err)
	}
	t.EnvironmentId = cmp.Or(environmentID, t.GetEnvironmentId())
	resp := new(pb.RestoreTaskResponse)
	var notKept error
	for _, source := range gone {
		branch, err := restore(ctx, host, t, source, req)
		switch {
		case err == nil:
			resp.Branches = append(resp.Branches, branch)
		case apierr.Is(err, apierr.NotFound):
			notKept = err // One checkpoint need not have every worktree that the task ever had.
		default:
			return nil, host.Explain(err)
		}
	}
	if len(resp.GetBranches()) == 0 {
		return nil, notKept
	}
	return resp, nil
}

func restore(ctx context.Context, host *hostclient.Host, t *pb.Task, source *materializerv1.Source, req *pb.RestoreTaskRequest) (*pb.RestoredBranch, error) {
	branch := &pb.RestoredBranch{SourceId: source.GetId(), Repository: source.GetRepository()}
	if sources.IsURL(source.GetRepository()) {
		branch.Repository = req.GetInto()
	}
	if branch.GetRepository() == "" {
		return branch, nil
	}
	export := &executorv1.ExportWorkRequest{
		WorkspaceId:   t.GetId(),
		SourceId:      source.GetId(),
		CheckpointId:  req.GetCheckpointId(),
		EnvironmentId: t.GetEnvironmentId(),
	}
	restored, err := transfer.Restore(ctx, host, export, branch.GetRepository(), source.GetCheckout().GetBranch()+"-restored")
	branch.Branch, branch.LeftOut = restored.Branch, restored.LeftOut
	return branch, err
}
