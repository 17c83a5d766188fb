package rpc

import (
	"context"
	"crypto/subtle"
	"strings"

	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/auth"
	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"

	"github.com/recoup/recoup/internal/apierr"
)

// Tokens are the bearer tokens that a server takes over TCP.
type Tokens struct {
	// Write may call anything, and so can run commands on the hosts.
	Write string
	// Read may call only what changes nothing.
	Read string
}

// Check refuses a token that does not allow a call.
func (t Tokens) Check(token string, readOnly bool) error {
	is := func(want string) bool {
		return want != "" && subtle.ConstantTimeCompare([]byte(token), []byte(want)) == 1
	}
	switch {
	case is(t.Write), is(t.Read) && readOnly:
		return nil
	case is(t.Read):
		return apierr.New(apierr.Forbidden, "this token can only read; use the server's RECOUP_TOKEN")
	}
	return apierr.New(apierr.Unauthenticated, "the bearer token is missing or wrong; set RECOUP_TOKEN to the server's")
}

func (t Tokens) authorize(ctx context.Context) (context.Context, error) {
	method, _ := grpc.Method(ctx)
	if strings.HasPrefix(method, "/grpc.health.v1.") {
		return ctx, nil
	}
	// A socket is guarded by its file mode, and an in-memory pipe by the process.
	if p, ok := peer.FromContext(ctx); ok && (p.LocalAddr.Network() == "unix" || p.LocalAddr.Network() == "bufconn") {
		return ctx, nil
	}
	token, _ := auth.AuthFromMD(ctx, "bearer") // No token is refused like a wrong one.
	return ctx, t.Check(token, readOnly(method))
}

type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

// RequireTransportSecurity is false because Address turns TLS on beyond loopback.
func (bearer) RequireTransportSecurity() bool { return false }
