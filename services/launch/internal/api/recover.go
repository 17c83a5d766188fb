package api

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/control/records"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	"github.com/recoup/recoup/internal/server/rpc"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// RecoverTask implements LaunchService.
func (s *Server) RecoverTask(ctx context.Context, req *pb.RecoverTaskRequest) (*pb.RecoverTaskResponse, error) {
	ctx, t, host, err := s.find(ctx, req.GetTaskId())
	if err != nil {
		return nil, err
	}
	mark := records.Request(req.GetRequestId())
	repeated, err := s.Store.Position(ctx, t.GetId(), mark.Name)
	if isDone := req.GetAction() == task.MarkReviewDone && t.GetStep() != ""; err != nil || repeated > 0 || isDone {
		return &pb.RecoverTaskResponse{Task: t}, err
	}
	if err := task.CheckAction(t, req); err != nil {
		return nil, err
	}
	act, err := s.prepare(ctx, t, host, req)
	if err != nil {
		return nil, err
	}
	missing, err := s.renew(ctx, t, host, req.GetEnvironment())
	if err != nil {
		return nil, err
	}
	// The host was asked outside the transaction, so the failure is checked again inside it.
	t, err = s.Store.Try(context.WithoutCancel(ctx), t.GetId(), mark, func(tx task.Tx) error {
		err := task.CheckAction(tx.Task, req)
		if err != nil {
			return err
		}
		tx.Task.EnvironmentId = t.GetEnvironmentId()
		if task.CutsWaitShort(tx.Task, req) {
			tx.TryNow()
		} else {
			act(tx)
		}
		tx.SetBudget(req.GetBudgetUsd())
		tx.NoteMissing(missing)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if task.CutsWaitShort(t, req) && !task.IsWaiting(t) {
		// A run whose wait has just ended is trying now anyway.
		_, err := s.Recovery.RetryRun(ctx, &recoveryv1.RetryRunRequest{RequestId: req.GetRequestId(), RunId: t.GetRunId()})
		if err != nil && !apierr.Is(err, apierr.WrongState) {
			return nil, err
		}
	}
	return &pb.RecoverTaskResponse{Task: t}, s.Jobs.Start(t)
}

// prepare asks the host what an action needs to know, and returns the action.
func (s *Server) prepare(ctx context.Context, t *pb.Task, host *hostclient.Host, req *pb.RecoverTaskRequest) (func(task.Tx), error) {
	action := req.GetAction()
	if action == task.Retry || action == task.RetryRuntime {
		return func(tx task.Tx) { tx.Relaunch(action, "") }, nil
	}
	environmentID := s.lend(ctx, t, req.GetEnvironment())
	if action == task.MarkReviewDone {
		if !task.ReviewIsOver(t, host.PullRequests(ctx, t.GetSources(), environmentID)) {
			return nil, apierr.New(apierr.WrongState, "a pull request is open again, or cannot be looked up, so the task was left as it is; check GITHUB_TOKEN, or retry")
		}
		return task.Tx.MarkReviewDone, nil
	}

	row := task.Row(t, t.GetActiveError().GetTaskRepositoryId())
	found, err := host.HolderOf(row).Materializer.ListBranches(ctx, &materializerv1.ListBranchesRequest{Source: row, EnvironmentId: environmentID})
	base := req.GetBase()
	if !slices.Contains(found.GetBranches(), base) {
		base = cmp.Or(sources.ShortBranch(base), found.GetDefaultBranch())
	}
	switch {
	case apierr.Is(err, apierr.Faulted):
		return func(tx task.Tx) { tx.FailAgain(apierr.FaultOf(err), time.Now()) }, nil
	case err != nil:
		return nil, err
	case base == "":
		return func(tx task.Tx) {
			fault := apierr.FaultOf(apierr.Fault(apierr.DefaultUnresolved, nil, "%s does not say which is its default branch now; choose a base", row.GetRepository()))
			fault.HasBranches = len(found.GetBranches()) > 0
			tx.FailAgain(fault, time.Now())
		}, nil
	case !slices.Contains(found.GetBranches(), base):
		kind := "branch"
		if row.GetLandsOnBase() {
			kind = "local branch"
		}
		nearest := sources.Nearest(clip.Head(base, 200), found.GetBranches())
		return nil, apierr.Invalid("%s has no %s %.200q; the nearest names are %s", row.GetRepository(), kind, base, strings.Join(nearest, ", "))
	}
	return func(tx task.Tx) { tx.Relaunch(action, base) }, nil
}

// DismissFailure implements LaunchService.
func (s *Server) DismissFailure(ctx context.Context, req *pb.DismissFailureRequest) (*pb.DismissFailureResponse, error) {
	ctx, t, _, err := s.find(ctx, req.GetTaskId())
	if err != nil {
		return nil, err
	}
	t, err = s.Store.Try(ctx, t.GetId(), records.Mark{}, func(tx task.Tx) error { return tx.Dismiss(req.GetStamp()) })
	return &pb.DismissFailureResponse{Task: t}, err
}

// ListBaseBranches implements LaunchService.
func (s *Server) ListBaseBranches(ctx context.Context, req *pb.ListBaseBranchesRequest) (*pb.ListBaseBranchesResponse, error) {
	const maxPageSize = 1000
	ctx, t, host, err := s.find(ctx, req.GetTaskId())
	if err != nil {
		return nil, err
	}
	row := task.Row(t, cmp.Or(req.GetTaskRepositoryId(), t.GetActiveError().GetTaskRepositoryId()))
	if row == nil {
		return nil, apierr.New(apierr.NotFound, "the task has no such source; give the id of one of its repositories")
	}
	found, err := host.HolderOf(row).Materializer.ListBranches(ctx, &materializerv1.ListBranchesRequest{Source: row, EnvironmentId: t.GetEnvironmentId()})
	resp := &pb.ListBaseBranchesResponse{
		DefaultBranch: found.GetDefaultBranch(),
		Branches:      slices.DeleteFunc(found.GetBranches(), func(name string) bool { return name <= req.GetPageToken() }),
	}
	if size := min(cmp.Or(max(int(req.GetPageSize()), 0), maxPageSize), maxPageSize); len(resp.GetBranches()) > size {
		resp.Branches, resp.NextPageToken = resp.GetBranches()[:size], resp.GetBranches()[size-1]
	}
	return resp, err
}

// lend returns the id of the variables for a question to the host, on behalf of a call that may yet be refused.
func (s *Server) lend(ctx context.Context, t *pb.Task, env *commonv1.Environment) string {
	// Ignore the error: the question meets the same host, and reports it.
	id, _ := s.Jobs.Lend(ctx, t, env)
	return cmp.Or(id, t.GetEnvironmentId())
}

// renew replaces a task's variables with a caller's, or fills in those that the host has lost.
// It is for a call that has been accepted. It sets the id in t, for the caller to store, and
// returns the names that lost ones had and these lack, for the caller to tell with its turn.
func (s *Server) renew(ctx context.Context, t *pb.Task, host *hostclient.Host, env *commonv1.Environment) (missing []string, err error) {
	id := host.EnvironmentID(t.GetId(), env)
	// Variables that were named once stay in force.
	if id != "" && (id == t.GetId() || t.GetEnvironmentId() != t.GetId()) {
		t.EnvironmentId = id
	} else {
		id = ""
	}
	// This comes first, since it goes by the names that the replacement forgets.
	switch {
	case env == nil:
	case len(t.GetJobs()) > 0:
		_, err = s.Jobs.Supply(ctx, t, env) // It tells of them itself, before the work that waits goes on.
	default:
		missing, err = s.Jobs.MissingNames(ctx, t, env)
	}
	if err == nil {
		err = host.PutEnvironment(ctx, &hostv1.PutEnvironmentRequest{EnvironmentId: id, Environment: env})
	}
	if rpc.Transient(err) {
		return nil, nil // A host that is out of reach is the turn's to report, as its failure.
	}
	return missing, err
}
