package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/cmd/recoup/internal/notifier"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/server/buildinfo"
	"github.com/recoup/recoup/internal/server/rpc"
	"github.com/recoup/recoup/internal/server/service"
	daemonv1 "github.com/recoup/recoup/pkg/api/daemon/v1"
)

// Run is the daemon that a command starts. It exits after idle with no client,
// no work and no spare.
func (d Daemon) Run(ctx context.Context, config service.Config, idle time.Duration, definitions []service.Definition) error {
	return d.serve(ctx, config, idle, definitions, func() {})
}

// Replace serves in the foreground, in place of any daemon that is idle.
func (d Daemon) Replace(ctx context.Context, config service.Config, definitions []service.Definition) error {
	starting, err := d.lock(ctx, "start")
	if err != nil {
		return err
	}
	defer starting.Close()
	if status, err := d.Status(ctx); err == nil && status.GetForeground() {
		return fmt.Errorf("`recoup serve` runs already, as process %d", status.GetPid())
	}
	if err := d.stop(ctx, true); err != nil && !errors.Is(err, ErrNotRunning) {
		return err
	}
	return d.serve(ctx, config, 0, definitions, func() { starting.Close() })
}

func (d Daemon) serve(ctx context.Context, config service.Config, idle time.Duration, definitions []service.Definition, ready func()) error {
	status := &daemonv1.GetStatusResponse{
		Version: buildinfo.Version(), Build: buildinfo.Build(), Pid: int32(os.Getpid()), StartedAt: timestamppb.Now(), Foreground: idle == 0,
	}
	lock, err := d.lock(ctx, "daemon")
	if err != nil {
		return err
	}
	defer lock.Close()
	log, flush, err := service.Observe(ctx, config, definitions)
	if err != nil {
		return err
	}
	defer flush()

	// With no launch service, this is a remote host's daemon.
	isUsers := len(service.Only(definitions, service.Launch)) > 0
	config.KeepVariables = isUsers
	config.KeepSpares = isUsers && config.DB == "" && config.Pool == ""
	config.Notifier = notifier.Notifier{Patience: notifier.Patience}
	if self, err := os.Executable(); err == nil && isUsers {
		config.MCP = []string{self, "mcp", "--server", "unix:" + d.Socket, "--recovery-server", "unix:" + d.Socket}
	}
	process, err := service.OpenLasting(ctx, d.Home, config, log, definitions...)
	if err != nil {
		return err
	}
	// Only now, so that a client that connects knows that the start has succeeded.
	listener, err := config.Security.Listen(ctx, rpc.Address{Socket: d.Socket})
	if err != nil {
		return errors.Join(err, process.Close())
	}
	ready()

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	spares := sparesOf(process, config)
	daemonv1.RegisterDaemonServiceServer(process, &control{status: status, process: process, spares: spares, stop: stop})
	clients := &countingListener{Listener: listener}
	if idle > 0 {
		go stopWhenIdle(ctx, idle, func() bool { return clients.active() || process.Busy(ctx) || spares.areKept(ctx) }, stop)
	}
	log.Info("serving", "address", "unix:"+d.Socket, "version", buildinfo.Version())
	defer log.Info("stopped")
	return process.Serve(spares.dropAtEnd(ctx, log), clients)
}

func stopWhenIdle(ctx context.Context, idle time.Duration, active func() bool, stop func()) {
	defer stop()
	for last := time.Now(); time.Since(last) < idle; {
		select {
		case <-time.After(min(idle/4, 10*time.Second)):
		case <-ctx.Done():
			return
		}
		if active() {
			last = time.Now()
		}
	}
}

type control struct {
	daemonv1.UnimplementedDaemonServiceServer
	status  *daemonv1.GetStatusResponse
	process *service.Process
	spares  spares
	stop    func()
}

func (c *control) GetStatus(ctx context.Context, _ *daemonv1.GetStatusRequest) (*daemonv1.GetStatusResponse, error) {
	status := proto.CloneOf(c.status)
	status.Busy, status.Spares = c.process.Busy(ctx), c.spares.list(ctx)
	return status, nil
}

func (c *control) Stop(ctx context.Context, req *daemonv1.StopRequest) (*daemonv1.StopResponse, error) {
	if req.GetOnlyIfIdle() && c.process.Busy(ctx) {
		return nil, apierr.New(apierr.WrongState, "the daemon has work in hand; let it finish, or run `recoup daemon stop`")
	}
	c.stop()
	return &daemonv1.StopResponse{}, nil
}

// countingListener knows whether it has clients.
type countingListener struct {
	net.Listener
	open atomic.Int64
	seen atomic.Bool
}

// active reports whether a client is connected, or has been since the last call.
func (l *countingListener) active() bool { return l.seen.Swap(false) || l.open.Load() > 0 }

func (l *countingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.open.Add(1)
	l.seen.Store(true)
	return countedConn{conn, sync.OnceFunc(func() { l.open.Add(-1) })}, nil
}

type countedConn struct {
	net.Conn
	closed func()
}

func (c countedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}
