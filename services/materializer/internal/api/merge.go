package api

import (
	"cmp"
	"context"
	"path/filepath"

	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/merge"
)

// merger returns one for an operation, or with a nil op, for a question.
func (s *Server) merger(op *operation.Op, env environ.Env) merge.Merger {
	return merge.Merger{Op: op, Git: git.New(s.Host.Processes, env, ""), Repos: s.Repos, Roots: s.Roots, Mover: s.Mover}
}

func checkBranch(name string) error {
	if !sources.IsBranchName(name) {
		return apierr.Invalid("%.200q is not a name that git takes for a branch", name)
	}
	return nil
}

// FindBase implements MergeService.
func (s *Server) FindBase(ctx context.Context, req *pb.FindBaseRequest) (*pb.FindBaseResponse, error) {
	if req.GetSide() != pb.PullRequestSide_PULL_REQUEST_SIDE_UNSPECIFIED {
		return s.findSide(ctx, req)
	}
	if err := cmp.Or(check(req.GetSource()), checkBranch(cmp.Or(req.GetLocalBranch(), req.GetSource().GetCheckout().GetBaseBranch(), "none"))); err != nil {
		return nil, err
	}
	env, err := s.Host.Environments.Find(req.GetEnvironmentId())
	if req.GetCached() {
		env, err = s.Host.Environments.FindOrOwn(req.GetEnvironmentId()), nil
	}
	if err != nil {
		return nil, err
	}
	secrets := redact.New(env)
	resp, err := s.merger(nil, env).FindBase(ctx, req)
	if err != nil {
		return nil, apierr.Safe(err, secrets)
	}
	for i, note := range resp.GetNotes() {
		resp.Notes[i] = secrets.String(note)
	}
	return resp, nil
}

// CompareWithBase implements MergeService.
func (s *Server) CompareWithBase(ctx context.Context, req *pb.CompareWithBaseRequest) (*pb.CompareWithBaseResponse, error) {
	if err := cmp.Or(check(req.GetSource()), checkCommits(req.GetBase().GetCommit())); err != nil {
		return nil, err
	}
	env := s.Host.Environments.FindOrOwn(req.GetEnvironmentId())
	comparison, err := s.merger(nil, env).Compare(ctx, req.GetSource(), req.GetBase())
	if err != nil {
		return nil, apierr.Safe(err, redact.New(env))
	}
	return &pb.CompareWithBaseResponse{Comparison: comparison}, nil
}

// PlanSync implements MergeService.
func (s *Server) PlanSync(req *pb.PlanSyncRequest, stream grpc.ServerStreamingServer[pb.PlanSyncResponse]) error {
	if err := cmp.Or(check(req.GetSource()), checkCommits(req.GetBase().GetCommit())); err != nil {
		return err
	}
	return operation.Serve(stream.Context(), s.Host.Operations, req.GetOperation(),
		func(ctx context.Context, op *operation.Op) (*pb.SyncPlan, error) {
			plan, err := s.merger(op, op.Env).Plan(ctx, req)
			if err != nil {
				return nil, err
			}
			plan.BaseLog = op.Redactor.String(plan.GetBaseLog())
			return plan, nil
		},
		func(p *hostv1.Progress, result *pb.SyncPlan) error {
			return stream.Send(&pb.PlanSyncResponse{Progress: p, Result: result})
		})
}

// ApplySync implements MergeService.
func (s *Server) ApplySync(req *pb.ApplySyncRequest, stream grpc.ServerStreamingServer[pb.ApplySyncResponse]) error {
	if len(req.GetSources()) != len(req.GetPlans()) {
		return apierr.Invalid("give one source for each plan")
	}
	err := check(req.GetSources()...)
	for _, plan := range req.GetPlans() {
		err = cmp.Or(err, checkCommits(plan.GetBase().GetCommit()), checkContent(plan.GetBefore()), checkContent(plan.GetAfter()))
	}
	if err != nil {
		return err
	}
	return operation.Serve(stream.Context(), s.Host.Operations, req.GetOperation(),
		func(ctx context.Context, op *operation.Op) (*pb.Workspace, error) {
			return s.merger(op, op.Env).Apply(ctx, req.GetSources(), req.GetPlans())
		},
		func(p *hostv1.Progress, result *pb.Workspace) error {
			return stream.Send(&pb.ApplySyncResponse{Progress: p, Result: result})
		})
}

func checkContent(c *pb.WorktreeContent) error {
	return checkCommits(c.GetCommit(), c.GetIndexTree(), c.GetWorkTree())
}

// AdvanceBranches implements MergeService.
func (s *Server) AdvanceBranches(req *pb.AdvanceBranchesRequest, stream grpc.ServerStreamingServer[pb.AdvanceBranchesResponse]) error {
	for _, advance := range req.GetAdvances() {
		if !filepath.IsAbs(advance.GetRepository()) {
			return apierr.Invalid("the repository %q is not an absolute path", advance.GetRepository())
		}
		if err := cmp.Or(checkBranch(advance.GetBranch()), checkCommits(advance.GetFromCommit(), advance.GetToCommit())); err != nil {
			return err
		}
	}
	return operation.Serve(stream.Context(), s.Host.Operations, req.GetOperation(),
		func(ctx context.Context, op *operation.Op) (*pb.Advanced, error) {
			return new(pb.Advanced), s.merger(op, op.Env).Advance(ctx, req.GetAdvances())
		},
		func(p *hostv1.Progress, result *pb.Advanced) error {
			return stream.Send(&pb.AdvanceBranchesResponse{Progress: p, Result: result})
		})
}
