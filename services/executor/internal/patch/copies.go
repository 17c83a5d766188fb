package patch

import (
	"context"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/host/operation"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	"github.com/recoup/recoup/services/executor/internal/gitstate"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// CreateScratch implements PatchService.
func (s *Server) CreateScratch(req *executorv1.CreateScratchRequest, stream executorv1.PatchService_CreateScratchServer) error {
	return operation.Serve(stream.Context(), s.host.Operations, req.GetOperation(),
		func(ctx context.Context, op *operation.Op) (*executorv1.Scratch, error) {
			return s.MakeScratch(ctx, op, req)
		},
		func(progress *hostv1.Progress, result *executorv1.Scratch) error {
			return stream.Send(&executorv1.CreateScratchResponse{Progress: progress, Result: result})
		})
}

// MakeScratch is CreateScratch within an operation.
func (s *Server) MakeScratch(ctx context.Context, op *operation.Op, req *executorv1.CreateScratchRequest) (*executorv1.Scratch, error) {
	id := req.GetScratchId()
	end, err := s.begin(ctx, "scratch_id", id)
	if err != nil {
		return nil, err
	}
	defer end()
	root, err := gitstate.Root(ctx, s.git(op), req.GetDirectory())
	if err != nil {
		return nil, err
	}
	made, err := s.copies.Create(ctx, s.git(op), id, root, req.GetCutLinks())
	if err != nil {
		return nil, err
	}
	scratch := &executorv1.Scratch{LiveRoot: root, Root: made.Root}
	// Links are cut in a task's root, where they are its sources. Elsewhere one may lead to a tool that cannot be moved.
	if req.GetCutLinks() {
		scratch.LinkedSources = made.TopLinks
	}
	for _, checkout := range req.GetCheckouts() {
		if err := checkOut(ctx, s.git(op), scratch, checkout); err != nil {
			return nil, err
		}
	}
	if req.GetPatchId() != "" {
		return scratch, s.replay(id, req.GetPatchId())
	}
	if len(made.Unguarded) > 0 && req.GetCutLinks() {
		op.Notef("The scratch copy lacks %s, which could not be copied.", tree.List(made.Unguarded))
	} else if len(made.Unguarded) > 0 {
		op.Notef("In the scratch copy, %s still lead to the real files outside the tree, which could not be copied.", tree.List(made.Unguarded))
	}
	if len(made.TooLarge) > 0 {
		op.Notef("The scratch copy takes %d GiB of ignored files, and so lacks %s.", limits.IgnoredBytes>>30, tree.List(made.TooLarge))
	}
	if len(made.Unreadable) > 0 {
		op.Notef("The scratch copy lacks what may not be read: %s.", tree.List(made.Unreadable))
	}
	return scratch, nil
}

func (s *Server) replay(scratchID, patchID string) error {
	if err := ids.Check("patch_id", patchID); err != nil {
		return err
	}
	p, err := s.loadPatch(patchID)
	if err != nil {
		return err
	}
	return s.copies.Replay(scratchID, p.Changes)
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
