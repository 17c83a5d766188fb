package rpc

import (
	"cmp"
	"context"
	"crypto/subtle"
	"crypto/tls"

	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/auth"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"

	"github.com/recoup/recoup/internal/model/apierr"
)

// Tokens are the bearer tokens that a server takes over TCP.
type Tokens struct {
	// Write may call anything, and so can run commands on the hosts.
	Write string
	// Read may call only what changes nothing.
	Read string
}

// Access is what a caller may do.
type Access int

// Each includes those before it.
const (
	NoAccess Access = iota
	ReadAccess
	WriteAccess
)

// Caller is whoever makes a call.
type Caller struct {
	// Name is for the log.
	Name   string
	Access Access
	// IsLocal is set for the process itself, and for a caller on its socket.
	IsLocal bool
}

// Identify says who shows a token, or a certificate on a connection, which may be nil.
func (t Tokens) Identify(token string, conn *tls.ConnectionState) Caller {
	is := func(want string) bool {
		return want != "" && subtle.ConstantTimeCompare([]byte(token), []byte(want)) == 1
	}
	switch {
	case conn != nil && len(conn.VerifiedChains) > 0:
		cert := conn.VerifiedChains[0][0]
		return Caller{Name: "certificate:" + cmp.Or(append(append([]string{cert.Subject.CommonName}, cert.DNSNames...), cert.SerialNumber.String())...), Access: WriteAccess}
	case is(t.Write):
		return Caller{Name: "token", Access: WriteAccess}
	case is(t.Read):
		return Caller{Name: "read-token", Access: ReadAccess}
	}
	return Caller{Name: "unknown"}
}

func (t Tokens) caller(ctx context.Context) Caller {
	var conn *tls.ConnectionState
	if p, ok := peer.FromContext(ctx); ok {
		// A socket is guarded by its file mode, and an in-memory pipe by the process.
		if name, isLocal := map[string]string{"unix": "socket", "bufconn": "process"}[p.LocalAddr.Network()]; isLocal {
			return Caller{Name: name, Access: WriteAccess, IsLocal: true}
		}
		if info, ok := p.AuthInfo.(credentials.TLSInfo); ok {
			conn = &info.State
		}
	}
	token, _ := auth.AuthFromMD(ctx, "bearer") // No token is refused like a wrong one.
	return t.Identify(token, conn)
}

func (c Caller) mayCall(method string) error {
	switch {
	case c.Access == NoAccess:
		return apierr.New(apierr.Unauthenticated, "the bearer token is missing or wrong; set RECOUP_TOKEN to the server's, or show a certificate that it trusts")
	case c.Access == ReadAccess && !readOnly(method):
		return apierr.New(apierr.Forbidden, "this token can only read; use the server's RECOUP_TOKEN")
	}
	return nil
}

type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

// RequireTransportSecurity is false because Address turns TLS on beyond loopback.
func (bearer) RequireTransportSecurity() bool { return false }
