// Package api serves RecoveryService.
package api

import (
	"cmp"
	"context"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/control/records"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/fixpolicy"
	"github.com/recoup/recoup/internal/server/telemetry"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
	"github.com/recoup/recoup/services/recovery/internal/run"
	"github.com/recoup/recoup/services/recovery/internal/saga"
	"github.com/recoup/recoup/services/recovery/internal/store"
)

// Server implements RecoveryService.
type Server struct {
	pb.UnimplementedRecoveryServiceServer

	Store            *store.Store
	Saga             *saga.Saga
	Hosts            *hostclient.Hosts
	AllowAutoConfirm bool
}

// StartRun implements RecoveryService.
func (s *Server) StartRun(ctx context.Context, req *pb.StartRunRequest) (*pb.StartRunResponse, error) {
	r, err := run.New(ids.New(), req, time.Now())
	if err != nil {
		return nil, err
	}
	if err := fixpolicy.CheckAutoConfirm(r.GetPolicy(), s.AllowAutoConfirm); err != nil {
		return nil, err
	}
	host, err := s.Hosts.Dial(r.GetTarget().GetHost())
	if err != nil {
		return nil, err
	}
	if id := host.EnvironmentID(r.GetAttemptId(), req.GetEnvironment()); id != "" {
		r.Target.EnvironmentId = id
		if err := host.PutEnvironment(ctx, &hostv1.PutEnvironmentRequest{EnvironmentId: id, Environment: req.GetEnvironment()}); err != nil {
			return nil, err
		}
	}
	r.Traceparent = telemetry.Traceparent(ctx)
	r, existing, err := s.Store.Add(context.WithoutCancel(ctx), req.GetRequestId(), r)
	if err != nil {
		return nil, err
	}
	return &pb.StartRunResponse{Run: r, Existing: existing}, s.Saga.Start(r)
}

func (s *Server) change(ctx context.Context, prefix, requestID string, change func(*run.Tx)) (*pb.Run, error) {
	r, err := s.Store.Find(ctx, prefix)
	if err != nil {
		return nil, err
	}
	return s.Store.Change(ctx, r.GetAttemptId(), records.Request(requestID), change)
}

// driftTimeout is well within the time that a caller gives the whole call.
const driftTimeout = 20 * time.Second

// ConfirmRun implements RecoveryService.
func (s *Server) ConfirmRun(ctx context.Context, req *pb.ConfirmRunRequest) (*pb.ConfirmRunResponse, error) {
	ctx, r, host, err := s.findWithHost(ctx, req.GetRunId())
	if err != nil {
		return nil, err
	}
	var drift run.Drift
	if r.GetState() == run.Awaiting {
		limited, cancel := context.WithTimeout(ctx, driftTimeout)
		defer cancel()
		// A host that is away need not hold the decision up: it checks the branch again before it writes.
		if drift, err = driftOf(limited, host, r); err != nil {
			drift.Differences = []string{"whether the workspace has changed could not be told: " + apierr.From(host.Explain(err)).Message}
		}
	}
	r, err = s.Store.Change(ctx, r.GetAttemptId(), records.Request(req.GetRequestId()), func(tx *run.Tx) {
		tx.Confirm(req.GetProposalId(), drift)
	})
	return &pb.ConfirmRunResponse{Run: r, Differences: drift.Differences}, err
}

// RejectRun implements RecoveryService.
func (s *Server) RejectRun(ctx context.Context, req *pb.RejectRunRequest) (*pb.RejectRunResponse, error) {
	ctx, r, host, err := s.findWithHost(ctx, req.GetRunId())
	if err != nil {
		return nil, err
	}
	reason, err := host.Redact(ctx, r.GetTarget().GetEnvironmentId(), req.GetReason())
	if err != nil {
		return nil, host.Explain(err)
	}
	r, err = s.Store.Change(ctx, r.GetAttemptId(), records.Request(req.GetRequestId()), func(tx *run.Tx) { tx.Reject(req.GetProposalId(), reason) })
	return &pb.RejectRunResponse{Run: r}, err
}

// RetryRun implements RecoveryService.
func (s *Server) RetryRun(ctx context.Context, req *pb.RetryRunRequest) (*pb.RetryRunResponse, error) {
	r, err := s.change(ctx, req.GetRunId(), req.GetRequestId(), (*run.Tx).TryNow)
	return &pb.RetryRunResponse{Run: r}, err
}

// CancelRun implements RecoveryService.
func (s *Server) CancelRun(ctx context.Context, req *pb.CancelRunRequest) (*pb.CancelRunResponse, error) {
	ctx, r, host, err := s.findWithHost(ctx, req.GetRunId())
	if err != nil {
		return nil, err
	}
	cancel := (*run.Tx).Cancel
	if run.IsApplying(r) && hostclient.IsUnreachable(host.Ping(ctx)) {
		cancel = (*run.Tx).CancelWithoutHost
	}
	why := cmp.Or(req.GetReason(), "you cancelled the run")
	r, err = s.Store.Change(ctx, r.GetAttemptId(), records.Request(req.GetRequestId()), func(tx *run.Tx) { cancel(tx, why) })
	return &pb.CancelRunResponse{Run: r}, err
}

// findWithHost also returns a context in the run's trace.
func (s *Server) findWithHost(ctx context.Context, prefix string) (context.Context, *pb.Run, *hostclient.Host, error) {
	r, err := s.Store.Find(ctx, prefix)
	if err != nil {
		return nil, nil, nil, err
	}
	return telemetry.Under(ctx, r.GetTraceparent()), r, s.Hosts.Of(r.GetTarget().GetHost()), nil
}

// BreakFreeze implements RecoveryService.
func (s *Server) BreakFreeze(ctx context.Context, req *pb.BreakFreezeRequest) (*pb.BreakFreezeResponse, error) {
	ctx, r, host, err := s.findWithHost(ctx, req.GetRunId())
	if err != nil {
		return nil, err
	}
	held, err := host.Workspace.ListLeases(ctx, &executorv1.ListLeasesRequest{})
	resp := new(pb.BreakFreezeResponse)
	for _, lease := range held.GetLeases() {
		if lease.GetId() == r.GetAttemptId() {
			resp.ThawedPaths = lease.GetPaths()
			_, err = host.Workspace.ReleaseLease(ctx, &executorv1.ReleaseLeaseRequest{LeaseId: lease.GetId()})
		}
	}
	// The caller may have broken it at the executor already.
	if err != nil || r.GetFreezeEventUtc() == nil {
		return resp, host.Explain(err)
	}
	_, err = s.Store.Change(ctx, r.GetAttemptId(), records.Mark{}, (*run.Tx).FreezeBroken)
	return resp, err
}

// undoLease is long enough for any revert, and frees the workspace by itself
// if this process dies during one.
const undoLease = 2 * time.Minute

// UndoRun implements RecoveryService.
func (s *Server) UndoRun(ctx context.Context, req *pb.UndoRunRequest) (*pb.UndoRunResponse, error) {
	ctx, r, host, err := s.findWithHost(ctx, req.GetRunId())
	if err != nil {
		return nil, err
	}
	if err := run.CheckUndo(r); err != nil || r.GetUndone() {
		return &pb.UndoRunResponse{Run: r, AlreadyUndone: r.GetUndone()}, err
	}
	// Once the files have changed the ledger must say so, whether or not the caller waits.
	ctx = context.WithoutCancel(ctx)
	lease := r.GetAttemptId() + "-undo"
	if _, err := host.Workspace.AcquireLease(ctx, &executorv1.AcquireLeaseRequest{
		LeaseId: lease, Kind: executorv1.LeaseKind_LEASE_KIND_FREEZE, Paths: r.GetTarget().GetPaths(), Ttl: durationpb.New(undoLease),
	}); err != nil {
		return nil, err
	}
	defer host.Workspace.ReleaseLease(ctx, &executorv1.ReleaseLeaseRequest{LeaseId: lease}) //nolint:errcheck // It expires anyway.

	drift, err := driftOf(ctx, host, r)
	// The journal may outlast the patch, so whether the fix is gone is the revert's to say.
	if err != nil && !apierr.Is(err, apierr.NotFound) {
		return nil, err
	}
	if drift, err = drift.BeforeUndo(r); err != nil {
		return nil, err
	}
	reverted, err := host.Patches.RevertPatch(ctx, &executorv1.RevertPatchRequest{PatchId: run.Current(r).GetProposal().GetId()})
	if apierr.Is(err, apierr.Conflict) && drift.Switched {
		return nil, apierr.New(apierr.Conflict, "nothing was undone: %s; switch back, and undo again", strings.Join(drift.Differences, "; "))
	} else if err != nil {
		return nil, err
	}
	if reverted.GetUnknown() {
		return nil, apierr.New(apierr.NotFound, "the host keeps a fix for 14 days, and this one is gone; take it back with git")
	}
	r, err = s.Store.Change(ctx, r.GetAttemptId(), records.Request(req.GetRequestId()), func(tx *run.Tx) { tx.Undo(drift) })
	return &pb.UndoRunResponse{Run: r, Differences: drift.Differences}, err
}

// SupplyEnvironment implements RecoveryService.
func (s *Server) SupplyEnvironment(ctx context.Context, req *pb.SupplyEnvironmentRequest) (*pb.SupplyEnvironmentResponse, error) {
	ctx, r, host, err := s.findWithHost(ctx, req.GetRunId())
	if err != nil || r.GetTarget().GetEnvironmentId() == "" || !run.IsOpen(r) {
		return &pb.SupplyEnvironmentResponse{}, err
	}
	var missing []string
	err = host.WhileAnswering(ctx, func(ctx context.Context) (err error) {
		missing, err = host.SupplyEnvironment(ctx, r.GetTarget().GetEnvironmentId(), req.GetEnvironment(), req.GetValidateOnly())
		return err
	})
	resp := &pb.SupplyEnvironmentResponse{MissingNames: missing}
	if err != nil || req.GetValidateOnly() {
		return resp, err
	}
	_, err = s.Store.Change(ctx, r.GetAttemptId(), records.Mark{}, func(tx *run.Tx) {
		if len(missing) > 0 {
			tx.Note(hostclient.MissingNote(missing))
		}
		tx.Run.WaitingForEnvironment = false
	})
	return resp, err
}
