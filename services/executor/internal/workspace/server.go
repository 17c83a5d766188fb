// Package workspace serves leases and layouts, and reads files and changes within them.
package workspace

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/host"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/callers"
	"github.com/recoup/recoup/internal/server/rpc"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	"github.com/recoup/recoup/services/executor/internal/gateoutput"
	"github.com/recoup/recoup/services/executor/internal/layout"
	"github.com/recoup/recoup/services/executor/internal/lease"
)

// Retire tells those who keep records of a workspace that it is being removed. It may run again.
type Retire func(ctx context.Context, workspaceID string, l layout.Layout)

// Server implements WorkspaceService.
type Server struct {
	executorv1.UnimplementedWorkspaceServiceServer
	host    *host.Host
	leases  *lease.Table
	layouts *layout.Table
	built   *gateoutput.Table
	retire  Retire
}

// NewServer returns a server for a host's tables.
func NewServer(h *host.Host, leases *lease.Table, layouts *layout.Table, built *gateoutput.Table, retire Retire) *Server {
	return &Server{host: h, leases: leases, layouts: layouts, built: built, retire: retire}
}

// AcquireLease implements WorkspaceService.
func (s *Server) AcquireLease(ctx context.Context, req *executorv1.AcquireLeaseRequest) (*executorv1.AcquireLeaseResponse, error) {
	l, err := s.leases.Acquire(ctx, lease.Request{
		ID: req.GetLeaseId(), Kind: req.GetKind(), Paths: req.GetPaths(), TTL: req.GetTtl().AsDuration(), WaitFor: req.GetWaitFor(),
		Shared: req.GetSharedPaths(), BesideTurn: req.GetBesideTurn(), RunsAgent: req.GetRunsAgent(),
		Callers: callers.Of(s.host.Environments.FindOrOwn(req.GetEnvironmentId())),
	})
	return &executorv1.AcquireLeaseResponse{Lease: toProto(l)}, err
}

// ReleaseLease implements WorkspaceService.
func (s *Server) ReleaseLease(ctx context.Context, req *executorv1.ReleaseLeaseRequest) (*executorv1.ReleaseLeaseResponse, error) {
	return &executorv1.ReleaseLeaseResponse{}, s.leases.Release(ctx, req.GetLeaseId())
}

// ListLeases implements WorkspaceService.
func (s *Server) ListLeases(context.Context, *executorv1.ListLeasesRequest) (*executorv1.ListLeasesResponse, error) {
	resp := &executorv1.ListLeasesResponse{}
	for _, l := range s.leases.List() {
		resp.Leases = append(resp.Leases, toProto(l))
	}
	return resp, nil
}

func toProto(l lease.Lease) *executorv1.Lease {
	p := &executorv1.Lease{Id: l.ID, Kind: l.Kind, Paths: l.Paths, SharedPaths: l.Shared, AcquiredAt: timestamppb.New(l.Acquired)}
	if !l.Expires.IsZero() {
		p.ExpiresAt = timestamppb.New(l.Expires)
	}
	return p
}

// ReadChanges implements WorkspaceService.
func (s *Server) ReadChanges(req *executorv1.ReadChangesRequest, stream grpc.ServerStreamingServer[executorv1.ReadChangesResponse]) error {
	if !filepath.IsAbs(req.GetDirectory()) {
		return apierr.Invalid("the directory must be an absolute path")
	}
	// With the caller's variables lost, only the shapes of secrets are known. Whatever
	// passes this on to a model is an operation, which waits for them and redacts again.
	env := s.host.Environments.FindOrOwn(req.GetEnvironmentId())
	g := git.New(s.host.Processes, env, req.GetDirectory())
	out := rpc.ChunkWriter(func(diff []byte) error { return stream.Send(&executorv1.ReadChangesResponse{Diff: diff}) })
	if req.GetRaw() {
		return writeChanges(stream.Context(), g, req.GetBaseCommit(), req.GetExcludedPaths(), out, exact)
	}
	redacted, as := redact.New(env).NewWriter(out), readable
	if req.GetNamesAll() {
		as = masked
	}
	excluded := slices.Concat(req.GetExcludedPaths(), stateIn(req.GetDirectory(), s.host.Home))
	return errors.Join(writeChanges(stream.Context(), g, req.GetBaseCommit(), excluded, redacted, as), redacted.Flush())
}

// ListGateOutput implements WorkspaceService.
func (s *Server) ListGateOutput(ctx context.Context, req *executorv1.ListGateOutputRequest) (*executorv1.ListGateOutputResponse, error) {
	g := git.New(s.host.Processes, s.host.Environments.FindOrOwn(req.GetEnvironmentId()), "")
	paths, err := s.built.List(ctx, g, req.GetWorkspaceId())
	resp := new(executorv1.ListGateOutputResponse)
	for _, path := range paths {
		resp.Paths = append(resp.Paths, []byte(path))
	}
	return resp, err
}
