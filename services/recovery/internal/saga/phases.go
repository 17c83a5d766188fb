package saga

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/recoup/recoup/internal/control/hostclient"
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
	return s.change(ctx, func(tx *run.Tx) { tx.Classify(gate) })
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
	return s.change(ctx, func(tx *run.Tx) { tx.Freeze(resp.GetLease().GetPaths(), resp.GetLease().GetAcquiredAt()) })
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
	return s.change(ctx, func(tx *run.Tx) { tx.Snapshot(taken.GetId(), taken.GetSavedFiles()) })
}

func recheck(ctx context.Context, s *step) error {
	gate, err := s.runGate(ctx, nil, false)
	if err != nil {
		return err
	}
	return s.change(ctx, func(tx *run.Tx) { tx.Recheck(gate) })
}

func submit(ctx context.Context, s *step) error {
	return s.change(ctx, func(tx *run.Tx) { tx.Submit(time.Now()) })
}

func expire(ctx context.Context, s *step) error {
	return s.change(ctx, func(tx *run.Tx) { tx.Expire(time.Now()) })
}

func wake(ctx context.Context, s *step) error { return s.change(ctx, (*run.Tx).Wake) }

func apply(ctx context.Context, s *step) error {
	_, err := s.host.Patches.ApplyPatch(ctx, &executorv1.ApplyPatchRequest{
		PatchId:       run.Current(s.run).GetProposal().GetId(),
		LeaseId:       s.id(),
		EnvironmentId: s.run.GetTarget().GetEnvironmentId(),
	})
	if err != nil {
		return err
	}
	return s.change(ctx, (*run.Tx).Apply)
}

func rerun(ctx context.Context, s *step) error {
	gate, err := s.runGate(ctx, nil, false)
	if err != nil {
		return err
	}
	return s.change(ctx, func(tx *run.Tx) { tx.Rerun(gate) })
}

// resume hands the outcome to whoever watches the run.
func resume(ctx context.Context, s *step) error {
	return s.change(ctx, (*run.Tx).End)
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
