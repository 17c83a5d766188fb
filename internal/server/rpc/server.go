package rpc

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"runtime/debug"
	"time"

	middleware "github.com/grpc-ecosystem/go-grpc-middleware/v2"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/logging"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/recovery"
	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"

	"github.com/recoup/recoup/internal/model/apierr"
)

const (
	maxRequestBytes = 8 << 20
	stopGrace       = 3 * time.Second
)

// Server is a gRPC server with health and reflection.
type Server struct {
	grpc *grpc.Server
	// probes serves health alone.
	probes *grpc.Server
	health *readiness
	// stopping ends streams, which would else hold a graceful stop for ever.
	stopping context.Context
	stop     context.CancelFunc
}

// NewServer returns a server with no services of Recoup's yet.
func NewServer(policy Policy, log *slog.Logger) *Server {
	s := &Server{health: newReadiness(), probes: grpc.NewServer()}
	g := &guard{Policy: policy, buckets: map[string]*rate.Limiter{}}
	s.stopping, s.stop = context.WithCancel(context.Background())

	logOptions := []logging.Option{logging.WithLogOnEvents(logging.FinishCall)}
	onPanic := recovery.WithRecoveryHandlerContext(func(ctx context.Context, p any) error {
		log.ErrorContext(ctx, "panic", "value", p, "stack", string(debug.Stack()))
		return apierr.New(apierr.Internal, "recoup hit a bug; its log has the details")
	})
	// Logging is outermost, so it sees refusals and panics, and sees errors only
	// once they are redacted. The guard is innermost, so a panic in it is caught too.
	s.grpc = grpc.NewServer(
		grpc.ChainUnaryInterceptor(
			logging.UnaryServerInterceptor(callLogger(log, policy.Tokens), logOptions...),
			s.unaryErrors,
			recovery.UnaryServerInterceptor(onPanic),
			g.unary,
		),
		grpc.ChainStreamInterceptor(
			logging.StreamServerInterceptor(callLogger(log, policy.Tokens), logOptions...),
			s.streamErrors,
			recovery.StreamServerInterceptor(onPanic),
			g.stream,
		),
		grpc.StatsHandler(otelgrpc.NewServerHandler(otelgrpc.WithFilter(traced))),
		grpc.Creds(listenersTLS{insecure.NewCredentials()}),
		grpc.ConnectionTimeout(30*time.Second),
		grpc.MaxRecvMsgSize(maxRequestBytes),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingOverTCP / 2}),
		grpc.WaitForHandlers(true),
	)
	grpc_health_v1.RegisterHealthServer(s.grpc, s.health)
	grpc_health_v1.RegisterHealthServer(s.probes, s.health)
	reflection.Register(s.grpc)
	return s
}

// traced leaves reads out of traces: a watch lasts through waits for a person.
func traced(info *stats.RPCTagInfo) bool { return !readOnly(info.FullMethodName) }

// callLogger logs every mutation, however it ends, with its caller.
func callLogger(log *slog.Logger, tokens Tokens) logging.Logger {
	return logging.LoggerFunc(func(ctx context.Context, level logging.Level, msg string, fields ...any) {
		if method, _ := grpc.Method(ctx); level == logging.LevelInfo && readOnly(method) {
			level = logging.LevelDebug
		}
		if log.Enabled(ctx, slog.Level(level)) {
			log.Log(ctx, slog.Level(level), msg, append(fields, "caller", tokens.caller(ctx).Name)...)
		}
	})
}

func (s *Server) unaryErrors(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	resp, err := handler(ctx, req)
	return resp, s.publicError(ctx, err)
}

func (s *Server) streamErrors(srv any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	defer context.AfterFunc(s.stopping, cancel)()
	return s.publicError(ctx, handler(srv, &middleware.WrappedServerStream{ServerStream: stream, WrappedContext: ctx}))
}

// publicError gives every error a reason, and takes secrets out of it.
func (s *Server) publicError(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil && s.stopping.Err() != nil:
		return apierr.New(apierr.Unavailable, "the server is stopping")
	case ctx.Err() != nil:
		return status.FromContextError(ctx.Err()).Err()
	}
	if st, ok := status.FromError(err); ok && len(st.Details()) == 0 && st.Code() != codes.Unavailable {
		return err // gRPC's own, such as health's NotFound.
	}
	return apierr.Safe(err, nil)
}

// RegisterService implements grpc.ServiceRegistrar.
func (s *Server) RegisterService(desc *grpc.ServiceDesc, impl any) {
	s.grpc.RegisterService(desc, impl)
	s.health.SetServingStatus(desc.ServiceName, grpc_health_v1.HealthCheckResponse_SERVING)
}

// Serve answers calls on a listener until Stop.
func (s *Server) Serve(l net.Listener) error { return serve(s.grpc, l) }

// ServeHealth answers only health checks, for a prober that has no TLS.
func (s *Server) ServeHealth(l net.Listener) error { return serve(s.probes, l) }

func serve(server *grpc.Server, l net.Listener) error {
	if err := server.Serve(l); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

// Stop ends streams, which resume from their cursors, and lets other calls finish.
func (s *Server) Stop() {
	s.health.Shutdown()
	defer s.probes.Stop()
	s.stop()
	force := time.AfterFunc(stopGrace, s.grpc.Stop)
	defer force.Stop()
	s.grpc.GracefulStop()
}
