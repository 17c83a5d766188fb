package api

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	"github.com/recoup/recoup/internal/server/rpc"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/repository"
)

// PlanSource implements TransferService.
func (s *Server) PlanSource(req *pb.PlanSourceRequest, stream grpc.ServerStreamingServer[pb.PlanSourceResponse]) error {
	if err := check(req.GetSource()); err != nil {
		return err
	}
	return operation.Serve(stream.Context(), s.Host.Operations, req.GetOperation(),
		func(ctx context.Context, op *operation.Op) (*pb.Source, error) {
			return s.Roots.Plan(ctx, op, req.GetSource())
		},
		func(p *hostv1.Progress, result *pb.Source) error {
			return stream.Send(&pb.PlanSourceResponse{Progress: p, Result: result})
		})
}

func (s *Server) open(ctx context.Context, d *pb.Destination) (*repository.Repository, error) {
	g := git.New(s.Host.Processes, s.Host.Environments.FindOrOwn(d.GetEnvironmentId()), "")
	if d.GetMirror() {
		return s.Repos.Mirror(ctx, g, d.GetRepository())
	} else if !filepath.IsAbs(d.GetRepository()) {
		return nil, apierr.Invalid("the repository %q is not an absolute path", d.GetRepository())
	}
	return s.Repos.Open(ctx, g, d.GetRepository())
}

func checkCommits(commits ...string) error {
	if slices.ContainsFunc(commits, func(c string) bool { return !sources.IsCommit(c) }) {
		return apierr.Invalid("a commit must be given by its full name")
	}
	return nil
}

// ListTips implements TransferService.
func (s *Server) ListTips(ctx context.Context, req *pb.ListTipsRequest) (*pb.ListTipsResponse, error) {
	repo, err := s.open(ctx, req.GetDestination())
	if err != nil {
		return nil, err
	}
	tips, err := repo.Tips(ctx, req.GetRemoteOnly())
	return &pb.ListTipsResponse{Commits: tips}, err
}

// SendBundle implements TransferService.
func (s *Server) SendBundle(req *pb.SendBundleRequest, stream grpc.ServerStreamingServer[pb.SendBundleResponse]) error {
	ctx := stream.Context()
	if err := checkCommits(slices.DeleteFunc(append(req.GetKnownCommits(), req.GetCommit()), func(c string) bool { return c == "" })...); err != nil {
		return err
	}
	repo, err := s.open(ctx, &pb.Destination{Repository: req.GetRepository(), EnvironmentId: req.GetEnvironmentId()})
	if err != nil {
		return err
	}
	bundle, err := repo.PrepareBundle(ctx, req.GetCommit(), req.GetMessage(), s.Roots.SetupLinks(req.GetRepository())...)
	if err != nil {
		return err
	}
	defer bundle.Close()
	send := func(piece *pb.BundlePiece) error { return stream.Send(&pb.SendBundleResponse{Piece: piece}) }
	first := &pb.BundlePiece{Commit: bundle.Commit, Shallow: bundle.Shallow, CheckoutId: bundle.CheckoutID}
	if req.GetCommit() == "" {
		if first.HasLfs, err = bundle.HasLFS(ctx, req.GetKnownCommits()); err != nil {
			return repo.BundleFault(ctx, err)
		}
		if first.HasOtherWork, err = repo.HasOtherWork(ctx, bundle, req.GetKnownCommits()); err != nil {
			return repo.BundleFault(ctx, err)
		}
	}
	if err := send(first); err != nil {
		return err
	}
	err = bundle.Write(ctx, req.GetKnownCommits(), rpc.ChunkWriter(func(data []byte) error { return send(&pb.BundlePiece{Data: data}) }))
	return repo.BundleFault(ctx, err)
}

// ReceiveBundle implements TransferService.
func (s *Server) ReceiveBundle(stream grpc.ClientStreamingServer[pb.ReceiveBundleRequest, pb.ReceiveBundleResponse]) error {
	ctx := stream.Context()
	first, err := stream.Recv()
	commit, shallow := first.GetPiece().GetCommit(), first.GetPiece().GetShallow()
	if err := cmp.Or(err, checkCommits(append(shallow, commit)...)); err != nil {
		return err
	}
	repo, err := s.open(ctx, first.GetDestination())
	if err != nil {
		return err
	}
	bundle, err := s.Host.Processes.CreateTemp("bundle")
	if err != nil {
		return err
	}
	defer os.Remove(bundle.Name())
	defer bundle.Close()
	for req := first; err == nil; {
		if _, err = bundle.Write(req.GetPiece().GetData()); err == nil {
			req, err = stream.Recv()
		}
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	resp := new(pb.ReceiveBundleResponse)
	if err = repo.Unpack(ctx, commit, shallow, bundle); err == nil && !first.GetDestination().GetMirror() && first.GetBranch() != "" {
		resp.Branch, err = repo.PutOnBranch(ctx, commit, first.GetBranch(), first.GetPiece().GetCheckoutId())
	}
	if err != nil {
		return err
	}
	return stream.SendAndClose(resp)
}
