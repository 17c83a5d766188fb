// Package materializer wires the service that owns task roots on a host.
package materializer

import (
	"context"
	"path/filepath"

	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/git"
	"github.com/recoup/recoup/internal/host"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/service"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/taskroot"
)

// Definition opens the service.
var Definition = service.Definition{Name: service.Materializer, Open: open}

type server struct {
	materializerv1.UnimplementedMaterializerServiceServer
	host  *host.Host
	roots *taskroot.Roots
}

func open(_ context.Context, r *service.Runtime) (service.Service, error) {
	roots, err := taskroot.Open(filepath.Join(r.Home, "tasks"))
	return &server{host: r.Host(), roots: roots}, err
}

func (s *server) Register(r grpc.ServiceRegistrar) {
	materializerv1.RegisterMaterializerServiceServer(r, s)
}

func (s *server) Busy(context.Context) bool { return s.host.Busy() }

func (s *server) Close() error { return nil }

func (s *server) Materialize(req *materializerv1.MaterializeRequest, stream grpc.ServerStreamingServer[materializerv1.MaterializeResponse]) error {
	return operation.Serve(stream.Context(), s.host.Operations, req.GetOperation(),
		func(ctx context.Context, op *operation.Op) (*materializerv1.Workspace, error) {
			return s.roots.Materialize(ctx, git.New(s.host.Processes, op.Env, ""), req, op.Notef)
		},
		func(p *hostv1.Progress, result *materializerv1.Workspace) error {
			return stream.Send(&materializerv1.MaterializeResponse{Progress: p, Result: result})
		})
}
