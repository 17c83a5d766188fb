package saga

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/recoup/recoup/internal/control/durable"
	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/control/records"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/server/rpc"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
	"github.com/recoup/recoup/services/recovery/internal/run"
)

func classify(ctx context.Context, s *step) (err error) {
	var gate *commonv1.CommandResult
	if s.run.GetBranch() == pb.Branch_BRANCH_UNSPECIFIED {
		if gate, err = s.runGate(ctx, nil, true); err != nil {
			return err
		}
	}
	return s.change(ctx, func(c *run.Change) { c.Classify(gate) })
}

func freeze(ctx context.Context, s *step) error {
	resp, err := s.host.Workspace.AcquireLease(ctx, &executorv1.AcquireLeaseRequest{
		LeaseId:       s.id(),
		Kind:          executorv1.LeaseKind_LEASE_KIND_FREEZE,
		Paths:         s.run.GetTarget().GetPaths(),
		Ttl:           durationpb.New(run.Lifetime(s.run)),
		WaitFor:       []executorv1.LeaseKind{executorv1.LeaseKind_LEASE_KIND_TURN, executorv1.LeaseKind_LEASE_KIND_CHANGE},
		EnvironmentId: s.run.GetTarget().GetEnvironmentId(),
	})
	if err != nil {
		return err
	}
	return s.change(ctx, func(c *run.Change) { c.Freeze(resp.GetLease().GetPaths(), resp.GetLease().GetAcquiredAt()) })
}

// snapshot also serves a runner_fail as its fresh scan of the workspace.
func snapshot(ctx context.Context, s *step) error {
	op, record, err := s.operation(ctx, "take")
	if err != nil {
		return err
	}
	taken, err := hostclient.Follow(ctx, s.host.Patches.TakeSnapshot,
		&executorv1.TakeSnapshotRequest{Operation: op, SnapshotId: s.id(), Directory: s.tree()}, record)
	if err != nil {
		return err
	}
	return s.change(ctx, func(c *run.Change) { c.Snapshot(taken.GetId(), taken.GetSavedFiles()) })
}

func recheck(ctx context.Context, s *step) error {
	gate, err := s.runGate(ctx, nil, false)
	if err != nil {
		return err
	}
	return s.change(ctx, func(c *run.Change) { c.Recheck(gate) })
}

// confirm waits on the run's own row, which a decision changes at once. DBOS's
// messages would be polled for once a second.
func confirm(ctx context.Context, s *step) error {
	if err := s.change(ctx, func(c *run.Change) { c.Submit(time.Now()) }); err != nil || s.run.GetConfirmBy() == nil {
		return err
	}
	return durable.Pause(func(ctx context.Context) error {
		// By the wall clock, which goes on while a laptop sleeps.
		_, err := s.store.Await(ctx, s.id(), func(r *pb.Run) bool { return !time.Now().Before(r.GetConfirmBy().AsTime()) })
		if err == nil {
			_, err = s.store.Change(ctx, s.id(), records.Mark{}, func(c *run.Change) { c.Expire(time.Now()) })
		}
		return err
	})
}

func apply(ctx context.Context, s *step) error {
	_, err := s.host.Patches.ApplyPatch(ctx, &executorv1.ApplyPatchRequest{
		PatchId:       run.Current(s.run).GetProposal().GetId(),
		LeaseId:       s.id(),
		EnvironmentId: s.run.GetTarget().GetEnvironmentId(),
	})
	if err != nil {
		return err
	}
	return s.change(ctx, (*run.Change).Apply)
}

func rerun(ctx context.Context, s *step) error {
	gate, err := s.runGate(ctx, nil, false)
	if err != nil {
		return err
	}
	return s.change(ctx, func(c *run.Change) { c.Rerun(gate) })
}

func rollBack(ctx context.Context, s *step) error {
	// A cancelled gate must be gone before the files change under it.
	if s.run.GetEnding() != nil {
		if err := s.host.EndOperations(ctx, s.id()); err != nil {
			return err
		}
	}
	resp, err := s.host.Patches.RevertPatch(ctx, &executorv1.RevertPatchRequest{PatchId: run.Current(s.run).GetProposal().GetId(), SkipConflicts: true})
	var left string
	switch {
	case rpc.Transient(err) || ctx.Err() != nil:
		return err
	case err != nil:
		left = fmt.Sprintf("the fix could not be taken back, and may still be in the workspace (the snapshot %s has the files as they were): %s", s.id(), apierr.From(err).Message)
	case len(resp.GetConflicts()) > 0:
		left = fmt.Sprintf("the fix was taken back, except where files had changed since it was applied; their originals are in %s: %s",
			resp.GetOriginals(), bytes.Join(resp.GetConflicts(), []byte(", ")))
	}
	return s.change(ctx, func(c *run.Change) { c.RollBack(left) })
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
	return s.change(ctx, (*run.Change).Thaw)
}

// resume hands the outcome to whoever watches the run.
func resume(ctx context.Context, s *step) error {
	// A run that ended in its first phase had no thaw, and may have run the gate.
	if s.run.GetFreezeEventUtc() == nil && s.run.GetBranch() != pb.Branch_BRANCH_ESCALATE_IMMEDIATELY {
		if err := s.host.EndOperations(ctx, s.id()); err != nil {
			return err
		}
	}
	return s.change(ctx, (*run.Change).End)
}

// runGate runs the gate that failed, in a scratch copy or else in the workspace.
// Its output is streamed only if shown; the result has both its ends anyway.
func (s *step) runGate(ctx context.Context, scratch *executorv1.Scratch, shown bool) (*commonv1.CommandResult, error) {
	op, record, err := s.operation(ctx, "gate")
	if err != nil {
		return nil, err
	}
	if !shown {
		record = hostclient.Ignore
	}
	target := s.run.GetTarget()
	return hostclient.Follow(ctx, s.host.Commands.RunCommand,
		&executorv1.RunCommandRequest{Operation: op, Command: target.GetGate(), Directory: target.GetDirectory(), Scratch: scratch}, record)
}
