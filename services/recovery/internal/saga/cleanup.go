package saga

import (
	"bytes"
	"context"
	"fmt"

	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/server/rpc"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	"github.com/recoup/recoup/services/recovery/internal/run"
)

func rollBack(ctx context.Context, s *step) error {
	resp, err := s.host.Patches.RevertPatch(ctx, &executorv1.RevertPatchRequest{PatchId: run.Current(s.run).GetProposal().GetId(), SkipConflicts: true})
	const stillThere = "the fix could not be taken back, and may still be in the workspace (the snapshot %s has the files as they were): %s"
	var left string
	switch {
	case rpc.Transient(err) || hostclient.IsUnreachable(err) || ctx.Err() != nil:
		return err
	case err != nil:
		left = fmt.Sprintf(stillThere, s.id(), apierr.From(err).Message)
	case resp.GetUnknown() && s.run.GetProgress().GetApplied():
		left = fmt.Sprintf(stillThere, s.id(), "the host has lost its journal of the patch")
	case len(resp.GetConflicts()) > 0:
		left = fmt.Sprintf("the fix was taken back, except where files had changed since it was applied; their originals are in %s: %s",
			resp.GetOriginals(), bytes.Join(resp.GetConflicts(), []byte(", ")))
	}
	return s.change(ctx, func(tx *run.Tx) { tx.RollBack(left) })
}

// lastRollBack ends the run's work first: a cancelled gate must be gone before the files change under it.
func lastRollBack(ctx context.Context, s *step) error {
	if err := s.host.EndOperations(ctx, s.id()); err != nil {
		return err
	}
	return rollBack(ctx, s)
}

func thaw(ctx context.Context, s *step) error {
	if err := s.host.EndOperations(ctx, s.id()); err != nil {
		return err
	}
	if err := s.closeSession(ctx); err != nil {
		return err
	}
	// A copy that will not go is left to the host's retention; it must not hold the thaw up.
	if _, err := s.host.Patches.RemoveScratch(ctx, &executorv1.RemoveScratchRequest{ScratchId: s.id()}); rpc.Transient(err) {
		return err
	}
	if _, err := s.host.Workspace.ReleaseLease(ctx, &executorv1.ReleaseLeaseRequest{LeaseId: s.id()}); err != nil {
		return err
	}
	return s.change(ctx, (*run.Tx).Thaw)
}
