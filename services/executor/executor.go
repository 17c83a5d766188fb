// Package executor wires the services that own a host's processes and files:
// sessions, the npx cache, commands, leases, patches and checkpoints.
package executor

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"

	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/host"
	"github.com/recoup/recoup/internal/host/npmruntime"
	"github.com/recoup/recoup/internal/server/service"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	"github.com/recoup/recoup/services/executor/internal/checkpoint"
	"github.com/recoup/recoup/services/executor/internal/command"
	"github.com/recoup/recoup/services/executor/internal/gateoutput"
	"github.com/recoup/recoup/services/executor/internal/layout"
	"github.com/recoup/recoup/services/executor/internal/lease"
	"github.com/recoup/recoup/services/executor/internal/npmcache"
	"github.com/recoup/recoup/services/executor/internal/patch"
	"github.com/recoup/recoup/services/executor/internal/porttable"
	"github.com/recoup/recoup/services/executor/internal/session"
	"github.com/recoup/recoup/services/executor/internal/store"
	"github.com/recoup/recoup/services/executor/internal/workspace"
)

// Definition opens the service.
var Definition = service.Definition{Name: service.Executor, Open: open}

type executor struct {
	host        *host.Host
	sessions    *session.Server
	cache       *npmcache.Server
	commands    *command.Server
	workspace   *workspace.Server
	patches     *patch.Server
	store       *store.Store
	checkpoints *checkpoint.Server
}

func open(ctx context.Context, r *service.Runtime) (_ service.Service, err error) {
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
	ports, err := porttable.Open(in("ports.json"))
	if err != nil {
		return nil, err
	}
	e := &executor{host: h}
	if e.store, err = store.Open(r.Dir(service.Executor)); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			e.store.Close()
		}
	}()
	limits := checkpoint.Limits{Age: r.CheckpointAge(), Size: r.CheckpointSpace()}
	if e.checkpoints, err = checkpoint.Open(ctx, e.store, h, leases, layouts, limits); err != nil {
		return nil, err
	}
	if e.patches, err = patch.Open(e.store, h, leases, e.checkpoints, r.Home); err != nil {
		return nil, err
	}
	e.workspace = workspace.NewServer(h, leases, layouts, built, e.retire)
	runtimes := npmruntime.New(r.Home, h.Processes)
	settings := session.Settings{MaxAgents: r.MaxAgents(), MCP: r.MCP(), Ports: ports, Changes: e.workspace.Excerpt}
	if e.sessions, err = session.Open(in("sessions"), h, runtimes, layouts, e.checkpoints, settings, r.Log); err != nil {
		return nil, err
	}
	e.cache = npmcache.NewServer(h, runtimes, e.sessions.Environment)
	if e.commands, err = command.Open(r.Dir(service.Executor), h, built, e.patches, ports); err != nil {
		return nil, err
	}
	e.store.StartSweeping(e.patches, e.checkpoints)
	return e, nil
}

// retire only logs a failure, since a full disk must not keep a task from being removed.
func (e *executor) retire(ctx context.Context, workspaceID string, l layout.Layout) {
	e.patches.DropUsedCopies(l)
	if err := errors.Join(e.checkpoints.Retire(ctx, workspaceID), e.patches.DropSnapshots(l.Worktrees())); err != nil {
		slog.WarnContext(ctx, "could not settle the checkpoints and snapshots of a removed task", "error", err)
	}
}

func (e *executor) Register(r grpc.ServiceRegistrar) {
	executorv1.RegisterSessionServiceServer(r, e.sessions)
	executorv1.RegisterCacheServiceServer(r, e.cache)
	executorv1.RegisterCommandServiceServer(r, e.commands)
	executorv1.RegisterWorkspaceServiceServer(r, e.workspace)
	executorv1.RegisterPatchServiceServer(r, e.patches)
	executorv1.RegisterCheckpointServiceServer(r, e.checkpoints)
}

func (e *executor) Busy(context.Context) bool { return e.host.Busy() || e.commands.Busy() }

func (e *executor) Close() error {
	e.sessions.Close()
	e.checkpoints.Close()
	e.patches.Close()
	e.store.Close()
	return nil
}
