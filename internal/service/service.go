// Package service runs any set of Recoup's services as one process.
package service

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"slices"

	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/host"
	"github.com/recoup/recoup/internal/hostclient"
	"github.com/recoup/recoup/internal/rpc"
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

	config  Config
	links   hostclient.Links
	names   []Name
	self    *grpc.ClientConn
	host    *host.Host
	onClose func(func() error)
}

// Dir returns the directory that holds a service's state.
func (r *Runtime) Dir(name Name) string { return filepath.Join(r.Home, string(name)) }

// Hosts returns the hosts that a service can reach, given those of its own. materializer may be nil.
func (r *Runtime) Hosts(executor, materializer *grpc.ClientConn) *hostclient.Hosts {
	return hostclient.New(executor, materializer, &r.links, hostclient.Settings{
		Named: r.config.Hosts, NamedOnly: r.Shared, Patience: cmp.Or(r.config.HostTimeout, defaultHostTimeout),
	})
}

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
	conn, err := rpc.Dial(address, rpc.Credentials{Token: r.config.Security.Tokens.Write, CAFile: r.config.CAFile})
	if err == nil {
		r.onClose(conn.Close)
	}
	return conn, err
}
