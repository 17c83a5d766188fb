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
	"google.golang.org/grpc/connectivity"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/control/transport"
	"github.com/recoup/recoup/internal/server/rpc"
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

	mu sync.Mutex
	// verdict is open from when a caller has asked for a new try until that has ended.
	verdict chan struct{}
	// tried is when the last try ended.
	tried time.Time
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
	l.conn, err = rpc.DialLocal(l.dial,
		grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
			l.awaitVerdict(ctx)
			return invoke(ctx, method, req, reply, cc, opts...)
		}),
		grpc.WithChainStreamInterceptor(func(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
			l.awaitVerdict(ctx)
			return open(ctx, desc, cc, method, opts...)
		}),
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
		l.close()
	}
	return nil
}

// dial returns plain errors: gRPC would pass a typed one's code on, where callers look for Unavailable.
func (l *link) dial(ctx context.Context) (net.Conn, error) {
	if err := l.freshRefusal(); err != nil {
		return nil, errors.New(err.Error())
	}
	for {
		asked := l.pendingVerdict()
		conn, err := l.dialer.Dial(ctx, *l.env.Load())
		l.mu.Lock()
		// A try that began before the caller asked says nothing of what they have mended.
		stale := err != nil && l.verdict != asked && ctx.Err() == nil
		if !stale {
			l.failure.Store(&err)
			l.tried = time.Now()
			l.settle()
		}
		l.mu.Unlock()
		if err == nil {
			return conn, nil
		} else if !stale {
			return nil, errors.New(err.Error())
		}
	}
}

// freshRefusal returns a lasting failure that nobody has asked to try again. A run of
// refused logins would have a server ban the user.
func (l *link) freshRefusal() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err, lasting := errors.AsType[transport.LastingError](*l.failure.Load()); lasting && time.Since(l.tried) < 3*time.Minute {
		return err
	}
	return nil
}

// renew has the next call try at once, with a caller's variables if there are any.
func (l *link) renew(env environ.Env) {
	if env != nil {
		l.env.Store(&env)
	}
	l.mu.Lock()
	if *l.failure.Swap(new(error)) != nil && l.conn.GetState() != connectivity.Shutdown {
		l.verdict = make(chan struct{})
	}
	l.mu.Unlock()
	l.conn.ResetConnectBackoff()
	if l.pendingVerdict() != nil {
		l.conn.Connect() // It may have gone idle.
	}
}

func (l *link) pendingVerdict() chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.verdict
}

// awaitVerdict holds a call back for the try that was asked for. After one failure
// gRPC refuses every call until it is connected, however long an upload takes.
func (l *link) awaitVerdict(ctx context.Context) {
	if verdict := l.pendingVerdict(); verdict != nil {
		select {
		case <-verdict:
		case <-ctx.Done():
		}
	}
	// A try that has worked counts for gRPC only after its own handshake.
	if *l.failure.Load() == nil && l.conn.GetState() == connectivity.TransientFailure {
		ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
		l.conn.WaitForStateChange(ctx, connectivity.TransientFailure)
	}
}

// settle lets the held calls go. It needs mu.
func (l *link) settle() {
	if l.verdict != nil {
		close(l.verdict)
		l.verdict = nil
	}
}

func (l *link) close() {
	l.conn.Close()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.settle()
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
	h.link.close()
	return h.link.dialer.RemoveContainer(ctx, *h.link.env.Load())
}
