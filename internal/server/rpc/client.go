package rpc

import (
	"context"
	"errors"
	"io"
	"iter"
	"net"
	"time"

	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/retry"
	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/recoup/recoup/internal/model/apierr"
)

const (
	// callTimeout is for unary calls whose context has no deadline.
	callTimeout      = time.Minute
	pingEvery        = 30 * time.Second
	pingOverTCP      = 10 * time.Second
	maxResponseBytes = 64 << 20
)

var reconnecting = backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second}

// Credentials are what a client shows over TCP.
type Credentials struct {
	Token string
	// CAFile holds the authorities to trust in place of the system's.
	CAFile string
	// CertFile and KeyFile are for mutual TLS.
	CertFile, KeyFile string
	// Resolver is nil for the system's.
	Resolver *net.Resolver
}

// Dial returns a client for an address. It connects on first use.
func Dial(a Address, c Credentials) (*grpc.ClientConn, error) {
	network, address := a.network()
	dial := func(ctx context.Context) (net.Conn, error) {
		return (&net.Dialer{Resolver: c.Resolver}).DialContext(ctx, network, address)
	}
	if a.Socket != "" {
		return DialLocal(dial)
	}
	transport := insecure.NewCredentials()
	if a.TLS {
		current, err := reloading(c.loadTLS)
		if err != nil {
			return nil, err
		}
		transport = clientTLS{credentials.NewTLS(nil), current}
	}
	return newClient(a.HostPort, dial, grpc.WithTransportCredentials(transport), grpc.WithPerRPCCredentials(bearer(c.Token)),
		// A replica that is paused keeps its connections open. This leaves it for another.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingOverTCP, Timeout: pingOverTCP / 2}),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnecting, MinConnectTimeout: pingOverTCP}))
}

// DialLocal returns a client over connections that need no credentials.
func DialLocal(dial func(context.Context) (net.Conn, error), options ...grpc.DialOption) (*grpc.ClientConn, error) {
	return newClient("localhost", dial, append(options, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
}

func newClient(authority string, dial func(context.Context) (net.Conn, error), options ...grpc.DialOption) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///"+authority, append([]grpc.DialOption{
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return dial(ctx) }),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnecting, MinConnectTimeout: time.Minute}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingEvery}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxResponseBytes)),
		grpc.WithStatsHandler(otelgrpc.NewClientHandler(otelgrpc.WithFilter(traced))),
		// The deadline is outermost, so that it bounds all the tries together.
		grpc.WithChainUnaryInterceptor(withDeadline, retryIdempotent()),
	}, options...)...)
}

func withDeadline(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	if _, has := ctx.Deadline(); !has {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, callTimeout)
		defer cancel()
	}
	return invoke(ctx, method, req, reply, cc, opts...)
}

func retryIdempotent() grpc.UnaryClientInterceptor {
	retrying := retry.UnaryClientInterceptor(
		retry.WithCodes(codes.Unavailable),
		retry.WithMax(6),
		retry.WithBackoff(retry.BackoffExponentialWithJitter(50*time.Millisecond, 0.2)),
	)
	return func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		if idempotency(method) == descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN {
			return invoke(ctx, method, req, reply, cc, opts...)
		}
		return retrying(ctx, method, req, reply, cc, invoke, opts...)
	}
}

// Transient reports whether calling again may help.
func Transient(err error) bool {
	code := status.Code(err)
	return code == codes.Unavailable || code == codes.DeadlineExceeded || apierr.Is(err, apierr.RateLimited) || apierr.Is(err, apierr.Fenced)
}

// Stream is the client's end of a server's stream.
type Stream[M any] interface {
	Recv() (M, error)
}

// Messages ranges over what a streaming call returned. An error comes last.
func Messages[M any, S Stream[M]](stream S, err error) iter.Seq2[M, error] {
	return func(yield func(M, error) bool) {
		var m, none M
		for err == nil {
			if m, err = stream.Recv(); err == nil && !yield(m, nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(none, err)
		}
	}
}

// ChunkWriter is an io.Writer that sends what it is given as stream messages.
type ChunkWriter func(chunk []byte) error

func (send ChunkWriter) Write(p []byte) (int, error) {
	// gRPC may look at a message after Send returns, and p is only lent.
	return len(p), send(append([]byte(nil), p...))
}
