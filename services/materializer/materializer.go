// Package materializer wires the service that owns task roots on a host.
package materializer

import (
	"context"
	"path/filepath"

	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/server/service"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/api"
	"github.com/recoup/recoup/services/materializer/internal/move"
	"github.com/recoup/recoup/services/materializer/internal/repository"
	"github.com/recoup/recoup/services/materializer/internal/taskroot"
)

// Definition opens the service.
var Definition = service.Definition{Name: service.Materializer, Open: open}

type materializer struct {
	server *api.Server
}

func open(ctx context.Context, r *service.Runtime) (service.Service, error) {
	h, repos := r.Host(), repository.Store{Dir: r.Dir(service.Materializer)}
	mover, err := move.Open(ctx, filepath.Join(repos.Dir, "moves"), git.New(h.Processes, h.Environments.FindOrOwn(""), ""))
	if err != nil {
		return nil, err
	}
	roots := taskroot.New(filepath.Join(r.Home, "tasks"), repos, h.Processes)
	return materializer{&api.Server{Host: h, Repos: repos, Roots: roots, Mover: mover}}, nil
}

func (m materializer) Register(r grpc.ServiceRegistrar) {
	pb.RegisterMaterializerServiceServer(r, m.server)
	pb.RegisterTransferServiceServer(r, m.server)
	pb.RegisterMergeServiceServer(r, m.server)
	pb.RegisterForgeServiceServer(r, m.server)
}

func (m materializer) Busy(context.Context) bool { return m.server.Host.Busy() }

func (m materializer) Close() error { return nil }
