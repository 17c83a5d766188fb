package hostclient

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/recoup/recoup/internal/environ"
	"github.com/recoup/recoup/internal/rpc"
	"github.com/recoup/recoup/internal/transport"
)

// Links are a process's connections to remote hosts, which its services share.
type Links struct {
	mu  sync.Mutex
	all map[string]*link
}

// link is one connection, which comes back by itself when it drops.
type link struct {
	conn   *grpc.ClientConn
	dialer *transport.Dialer
	forget func()
	// env is the latest caller's, for ssh's agent and docker's context.
	env atomic.Pointer[environ.Env]
	// failure is that of the last try to connect.
	failure atomic.Pointer[error]
}

func (ls *Links) get(stored string, address transport.Address) (l *link, err error) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if l = ls.all[stored]; l != nil {
		return l, nil
	}
	l = &link{dialer: transport.NewDialer(address), forget: func() {
		ls.mu.Lock()
		defer ls.mu.Unlock()
		delete(ls.all, stored)
	}}
	l.env.Store(new(environ.Own()))
	l.failure.Store(new(error))
	l.conn, err = rpc.DialLocal(func(ctx context.Context) (net.Conn, error) {
		conn, err := l.dialer.Dial(ctx, *l.env.Load())
		if l.failure.Store(&err); err != nil {
			// gRPC would pass a typed error's code on, where callers look for Unavailable.
			return nil, errors.New(err.Error())
		}
		return conn, nil
	},
		// Each try is a process and a login, and the first may upload a program.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 200 * time.Millisecond, Multiplier: 2, Jitter: 0.2, MaxDelay: 10 * time.Second},
			MinConnectTimeout: 15 * time.Minute,
		}),
		// The host's services exit only when nobody is connected.
		grpc.WithIdleTimeout(2*time.Minute))
	if err != nil {
		return nil, err
	}
	if ls.all == nil {
		ls.all = map[string]*link{}
	}
	ls.all[stored] = l
	return l, nil
}

// Close ends every connection. The work on the hosts goes on.
func (ls *Links) Close() error {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for _, l := range ls.all {
		l.conn.Close()
	}
	return nil
}

// renew has the next call try at once, with a caller's variables if there are any.
func (l *link) renew(env environ.Env) {
	if env != nil {
		l.env.Store(&env)
	}
	l.failure.Store(new(error))
	l.conn.ResetConnectBackoff()
}

// IsDisposable reports whether the host is a container that goes with its task.
func (h *Host) IsDisposable() bool { return h.IsRemote() && h.link.dialer.IsImage() }

// Dismiss removes a container that was made for one task. Any other host stays as it is.
func (h *Host) Dismiss(ctx context.Context) error {
	if !h.IsDisposable() {
		return nil
	}
	// Connecting would make the container again.
	h.link.forget()
	h.link.conn.Close()
	return h.link.dialer.RemoveContainer(ctx, *h.link.env.Load())
}
