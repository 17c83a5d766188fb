package api

import (
	"context"
	"slices"

	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/launch/internal/carry"
	"github.com/recoup/recoup/services/launch/internal/change"
)

// changeRequest is what the requests for a change have in common.
type changeRequest interface {
	GetTaskId() string
	GetEnvironment() *commonv1.Environment
}

// change streams a change's activity, and then the task.
func (s *Server) change(ctx context.Context, req changeRequest, send func(*pb.Update) error, do func(context.Context, change.Call) (*pb.Task, error)) error {
	ctx, t, host, err := s.find(ctx, req.GetTaskId())
	if err != nil {
		return err
	}
	t, err = do(ctx, change.Call{Task: t, Environment: req.GetEnvironment(), Report: func(activities []*commonv1.Activity) error {
		return send(&pb.Update{Activities: activities})
	}})
	if err != nil {
		return host.Explain(err)
	}
	return send(&pb.Update{Task: t})
}

// AttachSources implements TaskWorkspaceService.
func (s *Server) AttachSources(req *pb.AttachSourcesRequest, stream grpc.ServerStreamingServer[pb.AttachSourcesResponse]) error {
	var added []*materializerv1.Source
	return s.change(stream.Context(), req,
		func(u *pb.Update) error { return stream.Send(&pb.AttachSourcesResponse{Update: u, Attached: added}) },
		func(ctx context.Context, call change.Call) (t *pb.Task, err error) {
			t, added, err = s.Changes.Attach(ctx, call, req)
			return t, err
		})
}

// DetachSource implements TaskWorkspaceService.
func (s *Server) DetachSource(req *pb.DetachSourceRequest, stream grpc.ServerStreamingServer[pb.DetachSourceResponse]) error {
	return s.change(stream.Context(), req,
		func(u *pb.Update) error { return stream.Send(&pb.DetachSourceResponse{Update: u}) },
		func(ctx context.Context, call change.Call) (*pb.Task, error) { return s.Changes.Detach(ctx, call, req) })
}

// RemoveTask implements TaskWorkspaceService.
func (s *Server) RemoveTask(req *pb.RemoveTaskRequest, stream grpc.ServerStreamingServer[pb.RemoveTaskResponse]) error {
	return s.change(stream.Context(), req,
		func(u *pb.Update) error { return stream.Send(&pb.RemoveTaskResponse{Update: u}) },
		func(ctx context.Context, call change.Call) (*pb.Task, error) {
			return s.Changes.Remove(ctx, call, req.GetForce())
		})
}

// PublishTask implements TaskWorkspaceService.
func (s *Server) PublishTask(req *pb.PublishTaskRequest, stream grpc.ServerStreamingServer[pb.PublishTaskResponse]) error {
	return s.change(stream.Context(), req,
		func(u *pb.Update) error { return stream.Send(&pb.PublishTaskResponse{Update: u}) },
		func(ctx context.Context, call change.Call) (*pb.Task, error) {
			return s.Changes.Publish(ctx, call, req.GetPublication())
		})
}

// PullTask implements TaskWorkspaceService.
func (s *Server) PullTask(ctx context.Context, req *pb.PullTaskRequest) (*pb.PullTaskResponse, error) {
	ctx, t, host, err := s.find(ctx, req.GetTaskId())
	if err != nil {
		return nil, err
	}
	if err := s.supply(ctx, t, host, req.GetEnvironment()); err != nil {
		return nil, host.Explain(err)
	}
	worktrees := slices.DeleteFunc(slices.Clone(t.GetSources()), func(s *materializerv1.Source) bool { return sources.IsLink(s) || s.GetCheckout() == nil })
	if len(worktrees) == 0 {
		return nil, apierr.New(apierr.WrongState, "the task has no worktree, and so nothing to pull")
	}
	states, err := host.Inspect(ctx, worktrees, t.GetEnvironmentId())
	if err != nil {
		return nil, host.Explain(err)
	}
	resp := new(pb.PullTaskResponse)
	for i, source := range worktrees {
		if problem := states[i].GetProblem(); problem != nil {
			return nil, apierr.FromFault(problem)
		}
		source.Checkout = states[i].GetCheckout()
		pulled := &pb.PulledBranch{SourceId: source.GetId(), Repository: source.GetRepository()}
		if resp.Branches = append(resp.Branches, pulled); sources.IsURL(source.GetRepository()) {
			pulled.Repository = req.GetInto()
		}
		if pulled.GetRepository() == "" {
			continue
		}
		if pulled.Branch, err = carry.Back(ctx, host, source, pulled.GetRepository(), t.GetEnvironmentId()); err != nil {
			return nil, host.Explain(err)
		}
	}
	return resp, nil
}

// ListTaskFiles implements TaskWorkspaceService.
func (s *Server) ListTaskFiles(ctx context.Context, req *pb.ListTaskFilesRequest) (*pb.ListTaskFilesResponse, error) {
	ctx, t, host, err := s.find(ctx, req.GetTaskId())
	if err != nil {
		return nil, err
	}
	resp, err := host.Workspace.ListFiles(ctx, &executorv1.ListFilesRequest{WorkspaceId: t.GetId(), Path: req.GetPath(), PageToken: req.GetPageToken()})
	return &pb.ListTaskFilesResponse{Entries: resp.GetEntries(), NextPageToken: resp.GetNextPageToken()}, host.Explain(err)
}

// ReadTaskFile implements TaskWorkspaceService.
func (s *Server) ReadTaskFile(ctx context.Context, req *pb.ReadTaskFileRequest) (*pb.ReadTaskFileResponse, error) {
	ctx, t, host, err := s.find(ctx, req.GetTaskId())
	if err != nil {
		return nil, err
	}
	resp, err := host.Workspace.ReadFile(ctx, &executorv1.ReadFileRequest{WorkspaceId: t.GetId(), Path: req.GetPath(), Offset: req.GetOffset()})
	return &pb.ReadTaskFileResponse{Content: resp.GetContent(), Size: resp.GetSize()}, host.Explain(err)
}
