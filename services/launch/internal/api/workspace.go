package api

import (
	"cmp"
	"context"
	"slices"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/launch/internal/transfer"
)

// PullTask implements TaskWorkspaceService.
func (s *Server) PullTask(ctx context.Context, req *pb.PullTaskRequest) (*pb.PullTaskResponse, error) {
	ctx, t, host, err := s.find(ctx, req.GetTaskId())
	if err != nil {
		return nil, err
	}
	environmentID, err := s.Jobs.Lend(ctx, t, req.GetEnvironment())
	if err != nil {
		return nil, host.Explain(err)
	}
	environmentID = cmp.Or(environmentID, t.GetEnvironmentId())
	worktrees := slices.DeleteFunc(slices.Clone(t.GetSources()), func(s *materializerv1.Source) bool { return sources.IsLink(s) || s.GetCheckout() == nil })
	if len(worktrees) == 0 {
		return nil, apierr.New(apierr.WrongState, "the task has no worktree, and so nothing to pull")
	}
	states, err := host.Inspect(ctx, worktrees, environmentID)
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
		if pulled.Branch, err = transfer.Back(ctx, host, source, pulled.GetRepository(), environmentID); err != nil {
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
