// Package executor wires the services that own a host's processes and files:
// sessions, the npx cache, commands, leases and patches.
package executor

import (
	"context"
	"path/filepath"

	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/host"
	"github.com/recoup/recoup/internal/host/npmruntime"
	"github.com/recoup/recoup/internal/server/service"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	"github.com/recoup/recoup/services/executor/internal/command"
	"github.com/recoup/recoup/services/executor/internal/gateoutput"
	"github.com/recoup/recoup/services/executor/internal/layout"
	"github.com/recoup/recoup/services/executor/internal/lease"
	"github.com/recoup/recoup/services/executor/internal/npmcache"
	"github.com/recoup/recoup/services/executor/internal/patch"
	"github.com/recoup/recoup/services/executor/internal/session"
	"github.com/recoup/recoup/services/executor/internal/workspace"
)

// Definition opens the service.
var Definition = service.Definition{Name: service.Executor, Open: open}

type executor struct {
	host      *host.Host
	sessions  *session.Server
	cache     *npmcache.Server
	commands  *command.Server
	workspace *workspace.Server
	patches   *patch.Server
}

func open(_ context.Context, r *service.Runtime) (service.Service, error) {
	in := func(name string) string { return filepath.Join(r.Dir(service.Executor), name) }
	h := r.Host()
	leases, err := lease.Open(in("leases.json"), r.MaxAgents())
	if err != nil {
		return nil, err
	}
	r.Gauges.OfHost(leases.Freezes, leases.Queued)
	layouts, err := layout.Open(in("layouts"))
	if err != nil {
		return nil, err
	}
	built, err := gateoutput.Open(in("gate-output"), layouts)
	if err != nil {
		return nil, err
	}
	e := &executor{host: h, workspace: workspace.NewServer(h, leases, layouts, built)}
	runtimes := npmruntime.New(r.Home, h.Processes)
	if e.sessions, err = session.Open(in("sessions"), h, runtimes, layouts, session.Settings{MaxAgents: r.MaxAgents(), MCP: r.MCP()}, r.Log); err != nil {
		return nil, err
	}
	e.cache = npmcache.NewServer(h, runtimes, e.sessions.Environment)
	if e.commands, err = command.Open(in("briefs"), h, built); err != nil {
		return nil, err
	}
	e.patches, err = patch.Open(r.Dir(service.Executor), h, leases, r.Home)
	return e, err
}

func (e *executor) Register(r grpc.ServiceRegistrar) {
	executorv1.RegisterSessionServiceServer(r, e.sessions)
	executorv1.RegisterCacheServiceServer(r, e.cache)
	executorv1.RegisterCommandServiceServer(r, e.commands)
	executorv1.RegisterWorkspaceServiceServer(r, e.workspace)
	executorv1.RegisterPatchServiceServer(r, e.patches)
}

func (e *executor) Busy(context.Context) bool { return e.host.Busy() }

func (e *executor) Close() error {
	e.sessions.Close()
	return e.patches.Close()
}
