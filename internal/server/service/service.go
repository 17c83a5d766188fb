// Package service runs any set of Recoup's services as one process.
package service

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/control/database"
	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/host"
	"github.com/recoup/recoup/internal/server/metrics"
	"github.com/recoup/recoup/internal/server/rpc"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

// Name is one of the four services.
type Name string

// The services, each of which calls only those before it.
const (
	Executor     Name = "executor"
	Materializer Name = "materializer"
	Recovery     Name = "recovery"
	Launch       Name = "launch"
)

// Service is a service that has opened its state.
type Service interface {
	Register(grpc.ServiceRegistrar)
	// Busy reports whether it has work that a stop would interrupt.
	Busy(context.Context) bool
	Close() error
}

// Notifier tells a daemon's user about their tasks.
type Notifier interface {
	// Wants reports whether a notice would be told, of a task that somebody is or is not following.
	Wants(isWatched bool) bool
	Tell(context.Context, *launchv1.Task, *launchv1.Notice) error
}

// Definition says how to open a service.
type Definition struct {
	Name Name
	Open func(context.Context, *Runtime) (Service, error)
}

// Only returns the named definitions in their order, or with no name all of them.
func Only(all []Definition, names ...Name) []Definition {
	return slices.DeleteFunc(slices.Clone(all), func(d Definition) bool { return len(names) > 0 && !slices.Contains(names, d.Name) })
}

// Runtime is what a process offers the services in it.
type Runtime struct {
	// Home is the state directory.
	Home string
	Log  *slog.Logger
	// Shared is set for a server on TCP, whose callers are not its own user.
	Shared bool
	// AllowAutoConfirm is false on a shared server, unless its operator says so.
	AllowAutoConfirm bool
	// Routes takes endpoints for plain HTTP. They may only read, since either token opens them.
	Routes *http.ServeMux

	// Gauges takes the figures that /metrics reads.
	Gauges metrics.Gauges

	config  Config
	server  *rpc.Server
	pool    *hostclient.Pool
	links   hostclient.Links
	names   []Name
	self    *grpc.ClientConn
	host    *host.Host
	onClose func(func() error)
}

// Dir returns the directory that holds a service's state.
func (r *Runtime) Dir(name Name) string { return filepath.Join(r.Home, string(name)) }

// Hosts returns the hosts that a service can reach, on which it needs the named services.
func (r *Runtime) Hosts(needs ...Name) (_ *hostclient.Hosts, err error) {
	conns := map[Name]*grpc.ClientConn{}
	if r.pool == nil {
		for _, name := range needs {
			if conns[name], err = r.Conn(name); err != nil {
				return nil, err
			}
		}
	}
	return hostclient.New(conns[Executor], conns[Materializer], &r.links, hostclient.Settings{
		Named: r.config.Hosts, NamedOnly: r.Shared, Pool: r.pool, Patience: cmp.Or(r.config.HostTimeout, defaultHostTimeout),
	}), nil
}

// Database says where a service's database is.
func (r *Runtime) Database(name Name, migrations fs.FS) database.Config {
	return database.Config{Service: string(name), URL: r.config.DB, Dir: r.Dir(name), Migrations: migrations, Log: r.Log}
}

// Readiness returns the function with which a service says whether it can work.
func (r *Runtime) Readiness(name Name) func(bool) {
	return func(ready bool) { r.server.SetReady(string(name), ready) }
}

// CheckpointAge returns how long the host keeps a checkpoint.
func (r *Runtime) CheckpointAge() time.Duration {
	return time.Duration(cmp.Or(r.config.CheckpointDays, defaultCheckpointDays) * float64(24*time.Hour))
}

// CheckpointSpace returns how many bytes the host's store may take.
func (r *Runtime) CheckpointSpace() int64 {
	return int64(cmp.Or(r.config.CheckpointSpace, defaultCheckpointSpace))
}

// MaxAgents returns the host's limit of agents, or zero for none.
func (r *Runtime) MaxAgents() int { return int(r.config.MaxAgents) }

// MCP returns the command with which an agent reaches this process, or nil.
func (r *Runtime) MCP() []string { return r.config.MCP }

// Notifier returns whoever tells the user about their tasks, or nil.
func (r *Runtime) Notifier() Notifier { return r.config.Notifier }

// KeepsSpares reports whether tasks may ask for spares.
func (r *Runtime) KeepsSpares() bool { return r.config.KeepSpares }

// Host returns what the executor and the materializer share.
func (r *Runtime) Host() *host.Host { return r.host }

// Conn returns a client for another service. Inside one process it is still
// gRPC, over memory, so a service behaves the same wherever its peers run.
func (r *Runtime) Conn(name Name) (*grpc.ClientConn, error) {
	if slices.Contains(r.names, name) {
		return r.self, nil
	}
	if r.config.Peers[name] == "" {
		return nil, fmt.Errorf("it needs the %s service; run that here too, or give its address with --%[1]s", name)
	}
	address, err := rpc.ParseAddress(r.config.Peers[name])
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", name, err)
	}
	conn, err := rpc.Dial(address, r.config.credentials())
	if err == nil {
		r.onClose(conn.Close)
	}
	return conn, err
}
