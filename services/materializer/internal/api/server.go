// Package api serves MaterializerService, TransferService, MergeService and ForgeService.
package api

import (
	"context"
	"slices"

	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/host"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/forge"
	"github.com/recoup/recoup/services/materializer/internal/move"
	"github.com/recoup/recoup/services/materializer/internal/publish"
	"github.com/recoup/recoup/services/materializer/internal/repository"
	"github.com/recoup/recoup/services/materializer/internal/taskroot"
)

// Server implements all four.
type Server struct {
	pb.UnimplementedMaterializerServiceServer
	pb.UnimplementedTransferServiceServer
	pb.UnimplementedMergeServiceServer
	pb.UnimplementedForgeServiceServer

	Host  *host.Host
	Roots *taskroot.Roots
	Repos repository.Store
	Mover *move.Mover

	forges forge.Memory
}

// check refuses what launch would have refused, since these values go to git.
func check(all ...*pb.Source) error {
	for _, source := range all {
		if _, _, err := sources.Clean(source); err != nil {
			return err
		}
		k := source.GetCheckout()
		if err := checkCommits(slices.DeleteFunc([]string{k.GetBaseCommit(), k.GetBranchTip(), source.GetPushed().GetCommit()}, func(c string) bool { return c == "" })...); err != nil {
			return err
		}
		if err := checkCommits(source.GetInheritedCommits()...); err != nil {
			return err
		}
		if carried := source.GetCarried(); carried != nil && (!isPortable(carried.GetRemoteUrl()) || !isPortable(carried.GetForkUrl()) || checkCommits(carried.GetCheckout().GetBaseCommit()) != nil) {
			return apierr.Invalid("a carried source must be as PlanSource gave it")
		}
	}
	return nil
}

func isPortable(url string) bool { return url == sources.Portable(url) }

// Materialize implements MaterializerService.
func (s *Server) Materialize(req *pb.MaterializeRequest, stream grpc.ServerStreamingServer[pb.MaterializeResponse]) error {
	if err := check(req.GetSources()...); err != nil {
		return err
	}
	return operation.Serve(stream.Context(), s.Host.Operations, req.GetOperation(),
		func(ctx context.Context, op *operation.Op) (*pb.Workspace, error) {
			if req.GetAsSpare() {
				return s.Roots.MakeSpare(ctx, op, req.GetOwner(), req.GetSources())
			}
			return s.Roots.Materialize(ctx, op, req)
		},
		func(p *hostv1.Progress, result *pb.Workspace) error {
			return stream.Send(&pb.MaterializeResponse{Progress: p, Result: result})
		})
}

// SealSpare implements MaterializerService.
func (s *Server) SealSpare(ctx context.Context, req *pb.SealSpareRequest) (*pb.SealSpareResponse, error) {
	op := &operation.Op{Env: s.Host.Environments.FindOrOwn(req.GetEnvironmentId())}
	return &pb.SealSpareResponse{}, s.Roots.SealSpare(ctx, op, req.GetOwner())
}

// StageSources implements MaterializerService.
func (s *Server) StageSources(req *pb.StageSourcesRequest, stream grpc.ServerStreamingServer[pb.StageSourcesResponse]) error {
	if err := check(append(req.GetSources(), req.GetExisting()...)...); err != nil {
		return err
	}
	return operation.Serve(stream.Context(), s.Host.Operations, req.GetOperation(),
		func(ctx context.Context, op *operation.Op) (*pb.Workspace, error) { return s.Roots.Stage(ctx, op, req) },
		func(p *hostv1.Progress, result *pb.Workspace) error {
			return stream.Send(&pb.StageSourcesResponse{Progress: p, Result: result})
		})
}

// SettleStage implements MaterializerService. It needs no credentials, and must
// not wait for a caller who may be gone.
func (s *Server) SettleStage(ctx context.Context, req *pb.SettleStageRequest) (*pb.SettleStageResponse, error) {
	op := &operation.Op{Env: s.Host.Environments.FindOrOwn(req.GetEnvironmentId())}
	return &pb.SettleStageResponse{}, s.Roots.Settle(context.WithoutCancel(ctx), op, req)
}

// RemoveSources implements MaterializerService.
func (s *Server) RemoveSources(req *pb.RemoveSourcesRequest, stream grpc.ServerStreamingServer[pb.RemoveSourcesResponse]) error {
	if err := check(req.GetSources()...); err != nil {
		return err
	}
	return operation.Serve(stream.Context(), s.Host.Operations, req.GetOperation(),
		func(ctx context.Context, op *operation.Op) (*pb.Removal, error) { return s.Roots.Remove(ctx, op, req) },
		func(p *hostv1.Progress, result *pb.Removal) error {
			return stream.Send(&pb.RemoveSourcesResponse{Progress: p, Result: result})
		})
}

// Publish implements MaterializerService.
func (s *Server) Publish(req *pb.PublishRequest, stream grpc.ServerStreamingServer[pb.PublishResponse]) error {
	if err := check(req.GetSources()...); err != nil {
		return err
	}
	return operation.Serve(stream.Context(), s.Host.Operations, req.GetOperation(),
		func(ctx context.Context, op *operation.Op) (*pb.Workspace, error) {
			publisher := publish.Publisher{Op: op, Git: git.New(s.Host.Processes, op.Env, ""), Forges: s.dialer(op.Env), Repos: s.Repos, Roots: s.Roots}
			return publisher.Publish(ctx, req.GetSources(), req.GetPublication())
		},
		func(p *hostv1.Progress, result *pb.Workspace) error {
			return stream.Send(&pb.PublishResponse{Progress: p, Result: result})
		})
}
