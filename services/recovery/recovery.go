// Package recovery wires the service that owns runs: one saga for each failure.
package recovery

import (
	"context"
	"errors"

	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/control/durable"
	"github.com/recoup/recoup/internal/control/records"
	"github.com/recoup/recoup/internal/server/service"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
	"github.com/recoup/recoup/services/recovery/internal/api"
	"github.com/recoup/recoup/services/recovery/internal/saga"
	"github.com/recoup/recoup/services/recovery/internal/store"
)

// Definition opens the service.
var Definition = service.Definition{Name: service.Recovery, Open: open}

type recovery struct {
	engine *durable.Engine
	server *api.Server
}

func open(ctx context.Context, r *service.Runtime) (service.Service, error) {
	hosts, err := r.Hosts(service.Executor)
	if err != nil {
		return nil, err
	}
	engine, err := durable.Open(ctx, r.Database(service.Recovery, store.Migrations))
	if err != nil {
		return nil, err
	}
	runs := store.New(engine.DB)
	s := &recovery{engine, &api.Server{Store: runs, Hosts: hosts, Saga: saga.New(engine, runs, hosts), AllowAutoConfirm: r.AllowAutoConfirm}}
	s.server.Route(r.Routes)
	hooks := durable.Hooks{
		// A run's ledger says how far it has come, so its old workflow is not needed.
		Upgrade: func(ctx context.Context, _ []durable.Version1) error { return runs.Upgrade(ctx) },
		Resume:  s.resume,
		Ready:   r.Readiness(service.Recovery),
	}
	if err := engine.Launch(ctx, hooks); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// resume starts any run that a crash left stored but not yet begun.
func (s *recovery) resume(ctx context.Context) error {
	open, err := s.server.Store.All(ctx, store.WithWork)
	for _, r := range open {
		err = errors.Join(err, s.server.Saga.Start(r))
	}
	return err
}

func (s *recovery) Register(r grpc.ServiceRegistrar) { pb.RegisterRecoveryServiceServer(r, s.server) }

func (s *recovery) Busy(ctx context.Context) bool {
	open, _, err := s.server.Store.List(ctx, store.Runs(true, ""), records.Page{Size: 1})
	return err != nil || len(open) > 0
}

func (s *recovery) Close() error { return s.engine.Close() }
