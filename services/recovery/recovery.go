// Package recovery wires the service that owns runs: one saga for each failure.
package recovery

import (
	"context"
	"errors"

	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/database"
	"github.com/recoup/recoup/internal/durable"
	"github.com/recoup/recoup/internal/records"
	"github.com/recoup/recoup/internal/service"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
	"github.com/recoup/recoup/services/recovery/internal/api"
	"github.com/recoup/recoup/services/recovery/internal/saga"
	"github.com/recoup/recoup/services/recovery/internal/store"
)

// Definition opens the service.
var Definition = service.Definition{Name: service.Recovery, Open: open}

type recovery struct {
	db     *database.DB
	engine *durable.Engine
	server *api.Server
}

func open(ctx context.Context, r *service.Runtime) (service.Service, error) {
	executor, err := r.Conn(service.Executor)
	if err != nil {
		return nil, err
	}
	s := &recovery{}
	if s.db, err = database.OpenSQLite(ctx, r.Dir(service.Recovery), store.Migrations); err != nil {
		return nil, err
	}
	if s.engine, err = durable.Open(string(service.Recovery), s.db.DB, r.Log); err != nil {
		return nil, errors.Join(err, s.db.Close())
	}
	runs, hosts := store.New(s.db.DB), r.Hosts(executor, nil)
	s.server = &api.Server{Store: runs, Hosts: hosts, Saga: saga.New(s.engine, runs, hosts), AllowAutoConfirm: r.AllowAutoConfirm}
	s.server.Route(r.Routes)
	if err := s.resume(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// resume also starts any run that a crash left stored but not yet begun.
func (s *recovery) resume(ctx context.Context) error {
	if err := s.engine.Launch(); err != nil {
		return err
	}
	open, err := s.server.Store.All(ctx, store.Runs(true, ""))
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

func (s *recovery) Close() error { return errors.Join(s.engine.Close(), s.db.Close()) }
