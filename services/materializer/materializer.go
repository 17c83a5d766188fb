// Package materializer wires the service that owns task roots on a host.
package materializer

import (
	"context"
	"path/filepath"

	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/server/service"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/api"
	"github.com/recoup/recoup/services/materializer/internal/repository"
	"github.com/recoup/recoup/services/materializer/internal/taskroot"
)

// Definition opens the service.
var Definition = service.Definition{Name: service.Materializer, Open: open}

type materializer struct {
	server *api.Server
}

func open(_ context.Context, r *service.Runtime) (service.Service, error) {
	repos := repository.Store{Dir: r.Dir(service.Materializer)}
	return materializer{&api.Server{Host: r.Host(), Repos: repos, Roots: taskroot.New(filepath.Join(r.Home, "tasks"), repos, r.Host().Processes)}}, nil
}

func (m materializer) Register(r grpc.ServiceRegistrar) {
	pb.RegisterMaterializerServiceServer(r, m.server)
	pb.RegisterTransferServiceServer(r, m.server)
}

func (m materializer) Busy(context.Context) bool { return m.server.Host.Busy() }

func (m materializer) Close() error { return nil }
