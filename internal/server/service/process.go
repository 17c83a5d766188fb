package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"

	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/host"
	"github.com/recoup/recoup/internal/server/diskspace"
	"github.com/recoup/recoup/internal/server/metrics"
	"github.com/recoup/recoup/internal/server/rpc"
)

// Process is a set of open services behind one gRPC server.
type Process struct {
	server *rpc.Server
	memory *bufconn.Listener
	// web is nil without --http, and probes without --health.
	web, probes net.Listener
	runtime     *Runtime
	services    []Service
	closers     []func() error
}

// OpenLasting is Open for a process whose state outlives it, and which must therefore be
// able to start, and to remove a task, on a full disk.
func OpenLasting(ctx context.Context, home string, config Config, log *slog.Logger, definitions ...Definition) (*Process, error) {
	diskspace.ForStart.Release(home)
	p, err := Open(ctx, home, config, log, definitions...)
	// A reserve for removals is of no use to a process that cannot start.
	if err != nil && diskspace.ForRemoval.Release(home) {
		p, err = Open(ctx, home, config, log, definitions...)
	}
	if err != nil {
		return nil, err
	}
	stop := diskspace.KeepReserve(ctx, home)
	p.runtime.onClose(func() error {
		stop()
		return nil
	})
	return p, nil
}

// Open opens the services, which resume their work. Serve must follow.
func Open(ctx context.Context, home string, config Config, log *slog.Logger, definitions ...Definition) (*Process, error) {
	listen, _ := rpc.ParseAddress(config.Listen) // With no address, it is not TCP either.
	policy := rpc.Policy{Tokens: config.Security.Tokens, RateLimit: int(config.RateLimit)}
	if listen.HostPort != "" || len(config.Roots) > 0 {
		roots, err := host.NewRoots(append([]string{filepath.Join(home, "tasks"), filepath.Join(home, string(Executor), "scratch")}, config.Roots...)...)
		if err != nil {
			return nil, err
		}
		policy.Inspect = roots.Inspect
	}
	p := &Process{server: rpc.NewServer(policy, log), memory: bufconn.Listen(256 << 10)}
	p.server.ReportDisk(func() bool { return diskspace.IsFull(home) })
	p.runtime = &Runtime{
		Home: home, Log: log, config: config, server: p.server, Routes: http.NewServeMux(), Gauges: metrics.NewGauges(),
		Shared:           listen.HostPort != "",
		AllowAutoConfirm: config.AllowAutoConfirm || listen.HostPort == "",
		onClose:          func(f func() error) { p.closers = append(p.closers, f) },
	}
	if err := p.open(ctx, definitions); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *Process) open(ctx context.Context, definitions []Definition) (err error) {
	r := p.runtime
	if r.self, err = rpc.DialLocal(p.memory.DialContext); err != nil {
		return err
	}
	r.onClose(r.self.Close)
	r.onClose(r.links.Close)
	if r.config.Pool != "" {
		if r.pool, err = hostclient.NewPool(r.config.Pool, r.config.credentials()); err != nil {
			return err
		}
		r.onClose(r.pool.Close)
	}
	if err := errors.Join(p.listenHTTP(ctx), p.listenForProbes(ctx)); err != nil {
		return err
	}
	r.Routes.Handle("GET /metrics", r.Gauges.Handler())
	for _, d := range definitions {
		r.names = append(r.names, d.Name)
	}
	// The two host services share the executor's directory when they run together.
	for _, name := range []Name{Executor, Materializer} {
		if r.host == nil && slices.Contains(r.names, name) {
			settings := host.Settings{Secrets: r.config.Secrets, KeepVariables: r.config.KeepVariables}
			if r.host, err = host.Open(r.Dir(name)+"/host", settings, r.Log); err != nil {
				return err
			}
			r.host.Home = r.Home
			r.host.Register(p.server)
		}
	}
	for _, d := range definitions {
		s, err := d.Open(ctx, r)
		if err != nil {
			return fmt.Errorf("cannot start %s: %w", d.Name, err)
		}
		s.Register(p.server)
		p.services = append(p.services, s)
		r.onClose(s.Close)
	}
	return nil
}

func (p *Process) listenForProbes(ctx context.Context) (err error) {
	if p.runtime.config.Health == "" {
		return nil
	}
	if p.probes, err = new(net.ListenConfig).Listen(ctx, "tcp", p.runtime.config.Health); err != nil {
		return fmt.Errorf("--health: %w", err)
	}
	p.runtime.onClose(func() error {
		p.probes.Close() // If it was served, it is closed already.
		return nil
	})
	return nil
}

// RegisterService adds a service of the caller's own, before Serve.
func (p *Process) RegisterService(desc *grpc.ServiceDesc, impl any) {
	p.server.RegisterService(desc, impl)
}

// Conn returns a client for the services in this process.
func (p *Process) Conn() *grpc.ClientConn { return p.runtime.self }

// Busy reports whether a stop would interrupt any work.
func (p *Process) Busy(ctx context.Context) bool {
	return slices.ContainsFunc(p.services, func(s Service) bool { return s.Busy(ctx) })
}

// Serve answers calls until ctx ends, then stops gracefully and closes the services.
func (p *Process) Serve(ctx context.Context, listeners ...net.Listener) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, l := range append(listeners, p.memory) {
		group.Go(func() error { return p.server.Serve(l) })
	}
	if p.web != nil {
		group.Go(func() error { return p.serveHTTP(ctx) })
	}
	if p.probes != nil {
		p.runtime.Log.Info("serving health checks", "health_address", p.probes.Addr().String())
		group.Go(func() error { return p.server.ServeHealth(p.probes) })
	}
	<-ctx.Done()
	p.server.Stop()
	return errors.Join(group.Wait(), p.Close())
}

// Background serves calls from this process alone, until stop is called. The end
// of ctx does not stop it, so that work can still be cancelled in good order.
func (p *Process) Background(ctx context.Context) (stop func() error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan error, 1)
	go func() { stopped <- p.Serve(ctx) }()
	return func() error {
		cancel()
		return <-stopped
	}
}

// Close closes the services of a process that will not serve after all.
func (p *Process) Close() error {
	var errs []error
	// Operations end first, so that they see a shutdown and not a dead agent.
	if p.runtime.host != nil {
		p.runtime.host.Operations.Close()
	}
	for _, closeOne := range slices.Backward(p.closers) {
		errs = append(errs, closeOne())
	}
	if p.runtime.host != nil {
		errs = append(errs, p.runtime.host.Close())
	}
	return errors.Join(errs...)
}
