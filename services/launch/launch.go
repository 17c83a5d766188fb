// Package launch wires the service that owns tasks, and orders the steps of each turn.
package launch

import (
	"context"
	"errors"

	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/database"
	"github.com/recoup/recoup/internal/durable"
	"github.com/recoup/recoup/internal/records"
	"github.com/recoup/recoup/internal/service"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
	"github.com/recoup/recoup/services/launch/internal/api"
	"github.com/recoup/recoup/services/launch/internal/change"
	"github.com/recoup/recoup/services/launch/internal/store"
	"github.com/recoup/recoup/services/launch/internal/turn"
)

// Definition opens the service.
var Definition = service.Definition{Name: service.Launch, Open: open}

type launch struct {
	db     *database.DB
	engine *durable.Engine
	server *api.Server
}

func open(ctx context.Context, r *service.Runtime) (service.Service, error) {
	executor, executorErr := r.Conn(service.Executor)
	materializer, materializerErr := r.Conn(service.Materializer)
	recoveryConn, err := r.Conn(service.Recovery)
	if err := errors.Join(executorErr, materializerErr, err); err != nil {
		return nil, err
	}
	s := &launch{}
	if s.db, err = database.OpenSQLite(ctx, r.Dir(service.Launch), store.Migrations); err != nil {
		return nil, err
	}
	if s.engine, err = durable.Open(string(service.Launch), s.db.DB, r.Log); err != nil {
		return nil, errors.Join(err, s.db.Close())
	}
	tasks, hosts, recovery := store.New(s.db.DB), r.Hosts(executor, materializer), recoveryv1.NewRecoveryServiceClient(recoveryConn)
	s.server = &api.Server{
		Store: tasks, Changes: change.New(s.engine, tasks, hosts), Hosts: hosts, Recovery: recovery, Turns: turn.New(s.engine, tasks, hosts, recovery), AllowAutoConfirm: r.AllowAutoConfirm,
	}
	if err := s.resume(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// resume also starts any turn that a crash left stored but not yet begun.
func (s *launch) resume(ctx context.Context) error {
	if err := s.engine.Launch(); err != nil {
		return err
	}
	open, err := s.server.Store.All(ctx, store.Active)
	for _, t := range open {
		err = errors.Join(err, s.server.Turns.Start(t))
	}
	return err
}

func (s *launch) Register(r grpc.ServiceRegistrar) {
	pb.RegisterLaunchServiceServer(r, s.server)
	pb.RegisterTaskWorkspaceServiceServer(r, s.server)
}

func (s *launch) Busy(ctx context.Context) bool {
	open, _, err := s.server.Store.List(ctx, store.Active, records.Page{Size: 1})
	return err != nil || len(open) > 0 || s.server.Changes.Busy()
}

func (s *launch) Close() error { return errors.Join(s.engine.Close(), s.db.Close()) }
