// Package launch wires the service that owns tasks, and orders the steps of each turn.
package launch

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/control/durable"
	"github.com/recoup/recoup/internal/control/records"
	"github.com/recoup/recoup/internal/server/service"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
	"github.com/recoup/recoup/services/launch/internal/api"
	"github.com/recoup/recoup/services/launch/internal/change"
	"github.com/recoup/recoup/services/launch/internal/janitor"
	"github.com/recoup/recoup/services/launch/internal/placement"
	"github.com/recoup/recoup/services/launch/internal/store"
	"github.com/recoup/recoup/services/launch/internal/turn"
)

// Definition opens the service.
var Definition = service.Definition{Name: service.Launch, Open: open}

type launch struct {
	engine *durable.Engine
	server *api.Server
}

func open(ctx context.Context, r *service.Runtime) (service.Service, error) {
	hosts, hostsErr := r.Hosts(service.Executor, service.Materializer)
	recoveryConn, err := r.Conn(service.Recovery)
	if err := errors.Join(hostsErr, err); err != nil {
		return nil, err
	}
	engine, err := durable.Open(ctx, r.Database(service.Launch, store.Migrations))
	if err != nil {
		return nil, err
	}
	tasks, recovery := store.New(engine.DB), recoveryv1.NewRecoveryServiceClient(recoveryConn)
	s := &launch{engine, &api.Server{
		Store: tasks, Hosts: hosts, Recovery: recovery, AllowAutoConfirm: r.AllowAutoConfirm,
		Placer: placement.New(tasks, hosts), Changes: change.New(engine, tasks, hosts, r.Home), Turns: turn.New(engine, tasks, hosts, recovery),
	}}
	j := janitor.Janitor{Store: tasks, Changes: s.server.Changes}
	// A deadline that passed while nothing ran must not stop the first prompt to come.
	if err = j.PassDeadlines(ctx); err == nil {
		err = engine.Launch(ctx, durable.Hooks{Resume: s.resume, Ready: r.Readiness(service.Launch)})
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	engine.Every(time.Second, "deadlines", j.PassDeadlines)
	engine.Every(time.Second, "retention", j.RemoveExpired)
	return s, nil
}

// resume starts any turn that a crash left stored but not yet begun.
func (s *launch) resume(ctx context.Context) error {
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

func (s *launch) Close() error { return s.engine.Close() }
