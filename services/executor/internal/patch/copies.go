package patch

import (
	"context"

	"github.com/recoup/recoup/internal/host/operation"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	"github.com/recoup/recoup/services/executor/internal/patch/survey"
	"github.com/recoup/recoup/services/executor/internal/patch/tree"
)

// CreateScratch implements PatchService.
func (s *Server) CreateScratch(req *executorv1.CreateScratchRequest, stream executorv1.PatchService_CreateScratchServer) error {
	return operation.Serve(stream.Context(), s.host.Operations, req.GetOperation(),
		func(ctx context.Context, op *operation.Op) (*executorv1.Scratch, error) {
			return s.createScratch(ctx, op, req.GetScratchId(), req.GetDirectory())
		},
		func(progress *hostv1.Progress, result *executorv1.Scratch) error {
			return stream.Send(&executorv1.CreateScratchResponse{Progress: progress, Result: result})
		})
}

func (s *Server) createScratch(ctx context.Context, op *operation.Op, id, dir string) (*executorv1.Scratch, error) {
	end, err := s.begin(ctx, "scratch_id", id)
	if err != nil {
		return nil, err
	}
	defer end()
	root, err := survey.Root(ctx, s.git(op), dir)
	if err != nil {
		return nil, err
	}
	made, err := s.copies.Create(ctx, s.git(op), id, root)
	if err != nil {
		return nil, err
	}
	if len(made.TooLarge) > 0 {
		op.Notef("The scratch copy takes %d GiB of ignored files, and so lacks %s.", limits.IgnoredBytes>>30, tree.List(made.TooLarge))
	}
	if len(made.Unreadable) > 0 {
		op.Notef("The scratch copy lacks what may not be read: %s.", tree.List(made.Unreadable))
	}
	return &executorv1.Scratch{LiveRoot: root, Root: made.Root}, nil
}

// RemoveScratch implements PatchService.
func (s *Server) RemoveScratch(ctx context.Context, req *executorv1.RemoveScratchRequest) (*executorv1.RemoveScratchResponse, error) {
	end, err := s.begin(ctx, "scratch_id", req.GetScratchId())
	if err != nil {
		return nil, err
	}
	defer end()
	return &executorv1.RemoveScratchResponse{}, s.copies.Remove(req.GetScratchId())
}
