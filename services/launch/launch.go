// Package launch wires the service that owns tasks and their jobs.
package launch

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/control/durable"
	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/server/service"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
	"github.com/recoup/recoup/services/launch/internal/api"
	"github.com/recoup/recoup/services/launch/internal/janitor"
	"github.com/recoup/recoup/services/launch/internal/jobs"
	"github.com/recoup/recoup/services/launch/internal/outbox"
	"github.com/recoup/recoup/services/launch/internal/placement"
	"github.com/recoup/recoup/services/launch/internal/position"
	"github.com/recoup/recoup/services/launch/internal/spare"
	"github.com/recoup/recoup/services/launch/internal/store"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// Definition opens the service.
var Definition = service.Definition{Name: service.Launch, Open: open}

type launch struct {
	engine  *durable.Engine
	janitor janitor.Janitor
	server  *api.Server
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
	notices := outbox.New(r.Notifier())
	tasks, recovery := store.New(engine.DB, notices.Wants), recoveryv1.NewRecoveryServiceClient(recoveryConn)
	runner := jobs.New(engine, tasks, hosts, recovery, r.Home)
	positions := position.New(tasks, hosts)
	spares := spare.None()
	if r.KeepsSpares() {
		if spares, err = spare.Open(filepath.Join(r.Dir(service.Launch), "spares.json"), tasks, hosts.Of(hostclient.Local)); err != nil {
			return nil, errors.Join(err, engine.Close())
		}
	}
	runner.TurnEnded = func(ctx context.Context, t *pb.Task) {
		spares.AfterTurn(t)
		positions.AfterTurn(ctx, t)
	}
	s := &launch{
		engine:  engine,
		janitor: janitor.Janitor{Store: tasks, Jobs: runner},
		server: &api.Server{
			Store: tasks, Jobs: runner, Placer: placement.New(tasks, hosts), Hosts: hosts, Recovery: recovery,
			Outbox: notices, Spares: spares, Positions: positions, AllowAutoConfirm: r.AllowAutoConfirm,
		},
	}
	if err := engine.Launch(ctx, durable.Hooks{Upgrade: tasks.Upgrade, Resume: s.resume, Ready: r.Readiness(service.Launch)}); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	engine.Every(time.Second, "deadlines", s.janitor.PassDeadlines)
	engine.Every(time.Second, "retention", s.janitor.RemoveExpired)
	engine.Every(time.Second, "pull requests", s.janitor.GlanceAtPullRequests)
	engine.Every(time.Second, "positions", positions.CheckDue)
	if r.KeepsSpares() {
		engine.Every(time.Second/4, "making spares", spares.Fill)
		engine.Every(time.Second, "removing spares", spares.Sweep)
	}
	if r.Notifier() != nil {
		engine.Every(time.Second, "notices", func(ctx context.Context) error { return notices.Deliver(ctx, tasks) })
	}
	return s, nil
}

// resume starts any job that is stored but has no driver.
func (s *launch) resume(ctx context.Context) error {
	// A deadline that passed while nothing ran must not stop the first prompt to come.
	if err := s.janitor.PassDeadlines(ctx); err != nil {
		return err
	}
	tasks, err := s.server.Store.All(ctx, store.WithJobs)
	for _, t := range tasks {
		err = errors.Join(err, s.server.Jobs.Start(t))
	}
	return err
}

func (s *launch) Register(r grpc.ServiceRegistrar) {
	pb.RegisterLaunchServiceServer(r, s.server)
	pb.RegisterTaskWorkspaceServiceServer(r, s.server)
	pb.RegisterTaskCheckpointServiceServer(r, s.server)
	pb.RegisterSpareServiceServer(r, s.server.Spares)
}

// Busy leaves out what is owed to a host: that must not keep a daemon up for days, and goes on at its next start.
func (s *launch) Busy(ctx context.Context) bool {
	tasks, err := s.server.Store.All(ctx, store.WithJobs)
	untold, untoldErr := s.server.Store.All(ctx, store.WithNotices)
	return errors.Join(err, untoldErr) != nil || slices.ContainsFunc(tasks, task.IsBusy) || len(untold) > 0
}

func (s *launch) Close() error { return s.engine.Close() }
