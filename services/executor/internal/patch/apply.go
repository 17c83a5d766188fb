package patch

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/recoup/recoup/internal/model/apierr"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	"github.com/recoup/recoup/services/executor/internal/lease"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// ApplyPatch implements PatchService.
func (s *Server) ApplyPatch(ctx context.Context, req *executorv1.ApplyPatchRequest) (*executorv1.ApplyPatchResponse, error) {
	return &executorv1.ApplyPatchResponse{}, s.apply(ctx, req)
}

func (s *Server) apply(ctx context.Context, req *executorv1.ApplyPatchRequest) error {
	id := req.GetPatchId()
	end, err := s.begin(ctx, "patch_id", id)
	if err != nil {
		return err
	}
	defer end()
	// This comes before the lease, which may have ended since the first call.
	if done, err := s.journal.Applied(id); done || err != nil {
		return err
	}
	p, err := s.loadPatch(id)
	if err != nil {
		return err
	}
	held, unpin, err := s.leases.Pin(req.GetLeaseId())
	if err != nil {
		return err
	}
	defer unpin()
	changes, err := p.under(held)
	if err != nil {
		return err
	}
	if err := p.refuseOtherWork(ctx, s.callersGit(req.GetEnvironmentId())); err != nil {
		return err
	}
	s.checkpoint(ctx, s.host.Environments.FindOrOwn(req.GetEnvironmentId()), p.Root)
	return s.journal.Apply(id, p.Root, changes)
}

// under returns the changes to make under a lease, which must cover every file.
// Beyond the lease, a directory is only made where a file needs it.
func (p *stored) under(held lease.Lease) ([]tree.Change, error) {
	covered := func(c tree.Change) bool { return held.Covers(filepath.Join(p.Root, c.Path)) }
	var outside []string
	needed := tree.Set{}
	for _, c := range p.Changes {
		switch {
		case covered(c) && c.After.Kind != tree.Absent:
			needed.AddParents(c.Path)
		case !covered(c) && c.OfLeaf():
			outside = append(outside, c.Path)
		}
	}
	if len(outside) > 0 {
		return nil, apierr.Invalid("the freeze does not cover %s, so nothing was written; freeze those paths too", tree.List(outside))
	}
	return slices.DeleteFunc(p.Changes, func(c tree.Change) bool {
		return !covered(c) && (!needed[c.Path] || c.Before.Kind == tree.Dir)
	}), nil
}

// RevertPatch implements PatchService.
func (s *Server) RevertPatch(ctx context.Context, req *executorv1.RevertPatchRequest) (*executorv1.RevertPatchResponse, error) {
	end, err := s.begin(ctx, "patch_id", req.GetPatchId())
	if err != nil {
		return nil, err
	}
	defer end()
	root, err := s.journal.RootOf(req.GetPatchId())
	if root == "" {
		return &executorv1.RevertPatchResponse{Unknown: true}, err
	}
	s.checkpoint(ctx, s.host.Environments.FindOrOwn(""), root)
	skipped, err := s.journal.Revert(req.GetPatchId(), req.GetSkipConflicts())
	if err != nil {
		return nil, err
	}
	resp := &executorv1.RevertPatchResponse{Originals: skipped.Originals}
	for _, p := range skipped.Paths {
		resp.Conflicts = append(resp.Conflicts, []byte(p))
	}
	return resp, nil
}
