// Package api serves LaunchService, TaskWorkspaceService and TaskCheckpointService.
package api

import (
	"cmp"
	"context"
	"time"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/control/records"
	"github.com/recoup/recoup/internal/model/fixpolicy"
	"github.com/recoup/recoup/internal/server/rpc"
	"github.com/recoup/recoup/internal/server/telemetry"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
	"github.com/recoup/recoup/services/launch/internal/jobs"
	"github.com/recoup/recoup/services/launch/internal/outbox"
	"github.com/recoup/recoup/services/launch/internal/placement"
	"github.com/recoup/recoup/services/launch/internal/position"
	"github.com/recoup/recoup/services/launch/internal/spare"
	"github.com/recoup/recoup/services/launch/internal/store"
	"github.com/recoup/recoup/services/launch/internal/task"
	"github.com/recoup/recoup/services/launch/internal/transfer"
)

// Server implements all three.
type Server struct {
	pb.UnimplementedLaunchServiceServer
	pb.UnimplementedTaskWorkspaceServiceServer
	pb.UnimplementedTaskCheckpointServiceServer

	Store            *store.Store
	Jobs             *jobs.Runner
	Placer           *placement.Placer
	Outbox           *outbox.Outbox
	Spares           *spare.Pool
	Positions        *position.Checker
	Hosts            *hostclient.Hosts
	Recovery         recoveryv1.RecoveryServiceClient
	AllowAutoConfirm bool
}

// StartTask implements LaunchService.
func (s *Server) StartTask(ctx context.Context, req *pb.StartTaskRequest) (*pb.StartTaskResponse, error) {
	t, secrets, err := task.New(ids.New(), req, time.Now())
	if err != nil {
		return nil, err
	}
	autoConfirm := t.GetSpec().GetRecovery().GetAutoConfirm() || t.GetSpec().GetUntilMerged().GetAutoConfirm()
	if err := fixpolicy.CheckAutoConfirm(&recoveryv1.Policy{AutoConfirm: autoConfirm}, s.AllowAutoConfirm); err != nil {
		return nil, err
	}
	if err := s.findAfter(ctx, t); err != nil {
		return nil, err
	}
	address, placed, err := s.Placer.Place(ctx, t.GetSpec().GetHost(), t.GetId())
	if err != nil {
		return nil, err
	}
	defer placed()
	t.Spec.Host = address
	host, err := s.Hosts.Dial(address)
	if err != nil {
		return nil, err
	}
	if err := transfer.Check(host, t.GetSources()); err != nil {
		return nil, err
	}
	claim := s.Spares.Claim(ctx, t, req.GetAutomatic())
	defer claim.Close()
	env := hostclient.WithVariables(req.GetEnvironment(), secrets)
	t.EnvironmentId = host.EnvironmentID(t.GetId(), env)
	// A host that is out of reach is the launch's to report, as the task's failure.
	if err := host.PutEnvironment(ctx, &hostv1.PutEnvironmentRequest{EnvironmentId: t.GetEnvironmentId(), Environment: env}); err != nil && !rpc.Transient(err) {
		return nil, err
	}
	first := func(tx task.Tx) error {
		err := tx.Prompt(req.GetPrompt())
		if claim.Obstacle != "" && t.GetSpec().GetSpares() > 0 {
			tx.Note("No spare is kept: " + claim.Obstacle + ".")
		}
		return err
	}
	var ended []*materializerv1.PullRequest
	if req.GetAutomatic() {
		ended = endedReview(ctx, t, host, t.GetEnvironmentId())
	}
	if ended != nil {
		first = func(tx task.Tx) error {
			tx.KeepPrompt(req.GetPrompt())
			tx.Block(ended, time.Now())
			return nil
		}
	}
	t.Traceparent = telemetry.Traceparent(ctx)
	stored, err := s.Store.Add(context.WithoutCancel(ctx), req.GetRequestId(), t, first)
	if err != nil {
		return nil, err
	}
	if stored.GetId() == t.GetId() { // A repeated request gets the first one's task.
		claim.OrderNext(t)
	}
	return &pb.StartTaskResponse{Task: stored}, s.Jobs.Start(stored)
}

// endedReview is the PR gate. It returns the pull requests that keep a launch from starting, or nil.
func endedReview(ctx context.Context, t *pb.Task, host *hostclient.Host, environmentID string) []*materializerv1.PullRequest {
	if prs := host.PullRequests(ctx, t.GetSources(), environmentID); task.AllEnded(prs) {
		return prs
	}
	return nil
}

// find returns a task and its host, and a context in the task's own trace.
func (s *Server) find(ctx context.Context, prefix string) (context.Context, *pb.Task, *hostclient.Host, error) {
	return s.findWith(ctx, s.Store.Find, prefix)
}

func (s *Server) findWith(ctx context.Context, find func(context.Context, string) (*pb.Task, error), prefix string) (context.Context, *pb.Task, *hostclient.Host, error) {
	t, err := find(ctx, prefix)
	if err != nil {
		return nil, nil, nil, err
	}
	return telemetry.Under(ctx, t.GetTraceparent()), t, s.Hosts.Of(t.GetSpec().GetHost()), nil
}

// PromptTask implements LaunchService.
func (s *Server) PromptTask(ctx context.Context, req *pb.PromptTaskRequest) (*pb.PromptTaskResponse, error) {
	ctx, t, host, err := s.find(ctx, req.GetTaskId())
	if err != nil {
		return nil, err
	}
	mark := records.Request(req.GetRequestId())
	if repeated, err := s.Store.Position(ctx, t.GetId(), mark.Name); err != nil || repeated > 0 {
		return &pb.PromptTaskResponse{Task: t}, cmp.Or(err, s.Jobs.Start(t))
	}
	if err := task.CheckPrompt(t, req.GetPrompt()); err != nil {
		return nil, err
	}
	var ended []*materializerv1.PullRequest
	if req.GetAutomatic() {
		ended = endedReview(ctx, t, host, s.lend(ctx, t, req.GetEnvironment()))
	}
	var missing []string
	if ended == nil {
		if missing, err = s.renew(ctx, t, host, req.GetEnvironment()); err != nil {
			return nil, err
		}
	}
	t, err = s.Store.Try(context.WithoutCancel(ctx), t.GetId(), mark, func(tx task.Tx) error {
		tx.Task.EnvironmentId = t.GetEnvironmentId()
		if ended != nil {
			tx.Block(ended, time.Now())
			return nil
		}
		err := tx.Prompt(req.GetPrompt())
		tx.NoteMissing(missing)
		return err
	})
	if err != nil {
		return nil, err
	}
	return &pb.PromptTaskResponse{Task: t}, s.Jobs.Start(t)
}

// UpdateTask implements LaunchService.
func (s *Server) UpdateTask(ctx context.Context, req *pb.UpdateTaskRequest) (*pb.UpdateTaskResponse, error) {
	ctx, t, _, err := s.find(ctx, req.GetTaskId())
	if err != nil {
		return nil, err
	}
	t, err = s.Store.Try(ctx, t.GetId(), records.Request(req.GetRequestId()), func(tx task.Tx) error { return tx.Update(req) })
	return &pb.UpdateTaskResponse{Task: t}, err
}

// StopTask implements LaunchService.
func (s *Server) StopTask(ctx context.Context, req *pb.StopTaskRequest) (*pb.StopTaskResponse, error) {
	ctx, t, host, err := s.find(ctx, req.GetTaskId())
	if err != nil {
		return nil, err
	}
	stop := task.Tx.Stop
	if id := req.GetJobId(); id != 0 {
		stop = func(tx task.Tx) { tx.StopJob(id) }
	}
	if req.GetOnlySync() {
		stop = task.Tx.StopSync
	}
	t, err = s.Jobs.Stop(ctx, t.GetId(), records.Request(req.GetRequestId()), stop)
	if err == nil && req.GetJobId() == 0 && !req.GetOnlySync() && task.AtRest(t) {
		t, err = s.stopIdleAgent(ctx, t, host)
	}
	return &pb.StopTaskResponse{Task: t}, err
}

// stopIdleAgent stops the agent of a task at rest: now, or when its host is back.
func (s *Server) stopIdleAgent(ctx context.Context, t *pb.Task, host *hostclient.Host) (*pb.Task, error) {
	err := host.WhileAnswering(ctx, func(ctx context.Context) error {
		_, err := host.Sessions.CloseSession(ctx, &executorv1.CloseSessionRequest{SessionId: t.GetId()})
		return err
	})
	if !hostclient.IsUnreachable(err) {
		return t, err
	}
	return s.Jobs.Stop(ctx, t.GetId(), records.Mark{}, func(tx task.Tx) { tx.OweStop(time.Now()) })
}

// RepairHostCache implements LaunchService.
func (s *Server) RepairHostCache(ctx context.Context, req *pb.RepairHostCacheRequest) (*pb.RepairHostCacheResponse, error) {
	var t *pb.Task
	host, err := s.Hosts.Dial(req.GetHost())
	if req.GetTaskId() != "" {
		ctx, t, host, err = s.find(ctx, req.GetTaskId())
	}
	if err != nil {
		return nil, err
	}
	host.Greet(req.GetEnvironment())
	resp, err := host.Cache.RepairRuntimeCache(ctx, &executorv1.RepairRuntimeCacheRequest{PackageSpec: req.GetPackageSpec(), SessionId: t.GetId()})
	return &pb.RepairHostCacheResponse{Removed: resp.GetRemoved()}, host.Explain(err)
}

// SupplyEnvironment implements LaunchService.
func (s *Server) SupplyEnvironment(ctx context.Context, req *pb.SupplyEnvironmentRequest) (*pb.SupplyEnvironmentResponse, error) {
	ctx, t, _, err := s.find(ctx, req.GetTaskId())
	if err != nil {
		return nil, err
	}
	supply := s.Jobs.Supply
	if req.GetValidateOnly() {
		supply = s.Jobs.MissingNames
	}
	missing, err := supply(ctx, t, req.GetEnvironment())
	return &pb.SupplyEnvironmentResponse{MissingNames: missing}, err
}
