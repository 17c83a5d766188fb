package rpc

import (
	"context"
	"maps"
	"net"
	"strings"
	"sync"

	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/logging"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/server/fence"
)

// Policy says which calls a server takes.
type Policy struct {
	Tokens Tokens
	// RateLimit is the calls a second that one caller at one address may make over TCP. Zero is no limit.
	RateLimit int
	// Inspect, if set, may refuse a request for what it holds.
	Inspect func(method string, req proto.Message) error
}

// guard applies a Policy.
type guard struct {
	Policy
	epochs fence.Table

	mu      sync.Mutex
	buckets map[string]*rate.Limiter
}

// admit decides on a call before any of its messages is looked at.
func (g *guard) admit(ctx context.Context, method string) error {
	if strings.HasPrefix(method, "/grpc.health.v1.") {
		return nil
	}
	caller := g.Tokens.caller(ctx)
	if err := caller.mayCall(method); err != nil {
		return err
	}
	if !caller.IsLocal && g.RateLimit > 0 && !g.bucket(ctx, caller).Allow() {
		return apierr.New(apierr.RateLimited, "this server takes %d calls a second from one caller; slow down, and call again", g.RateLimit)
	}
	if readOnly(method) {
		return nil
	}
	return g.epochs.Admit(ctx)
}

func (g *guard) bucket(ctx context.Context, caller Caller) *rate.Limiter {
	key := caller.Name
	if p, ok := peer.FromContext(ctx); ok {
		address, _, _ := net.SplitHostPort(p.Addr.String())
		key += " " + address
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.buckets[key] == nil {
		// A full bucket is as good as a new one.
		maps.DeleteFunc(g.buckets, func(_ string, b *rate.Limiter) bool { return b.Tokens() >= float64(b.Burst()) })
		g.buckets[key] = rate.NewLimiter(rate.Limit(g.RateLimit), 2*g.RateLimit)
	}
	return g.buckets[key]
}

// inspect also has the call's log line say what it was about.
func (g *guard) inspect(ctx context.Context, method string, message any) error {
	req, ok := message.(proto.Message)
	if !ok {
		return nil
	}
	m := req.ProtoReflect()
	for _, name := range []protoreflect.Name{"task_id", "run_id", "lease_id", "request_id"} {
		if field := m.Descriptor().Fields().ByName(name); field != nil && m.Has(field) {
			logging.AddFields(ctx, logging.Fields{string(name), clip.Head(m.Get(field).String(), 128)})
		}
	}
	if g.Inspect == nil {
		return nil
	}
	return g.Inspect(method, req)
}

func (g *guard) unary(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	if err := g.admit(ctx, info.FullMethod); err != nil {
		return nil, err
	}
	if err := g.inspect(ctx, info.FullMethod, req); err != nil {
		return nil, err
	}
	return handler(ctx, req)
}

func (g *guard) stream(srv any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	if err := g.admit(stream.Context(), info.FullMethod); err != nil {
		return err
	}
	return handler(srv, inspectedStream{stream, g, info.FullMethod})
}

type inspectedStream struct {
	grpc.ServerStream
	guard  *guard
	method string
}

func (s inspectedStream) RecvMsg(m any) error {
	if err := s.ServerStream.RecvMsg(m); err != nil {
		return err
	}
	return s.guard.inspect(s.Context(), s.method, m)
}
