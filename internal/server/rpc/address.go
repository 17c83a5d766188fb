// Package rpc is the one gRPC set-up that every Recoup server and client uses.
package rpc

import (
	"fmt"
	"net"
	"net/netip"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

// Address is where a server listens.
type Address struct {
	// Socket is the path of a Unix socket. If it is empty, HostPort is TCP's.
	Socket   string
	HostPort string
	// TLS is set by tls://, and for every host but loopback.
	TLS bool
}

// ParseAddress reads unix:PATH, HOST:PORT or tls://HOST:PORT.
func ParseAddress(s string) (Address, error) {
	if path, ok := strings.CutPrefix(s, "unix:"); ok && path != "" {
		return Address{Socket: strings.TrimPrefix(path, "//")}, nil
	}
	hostPort, forced := strings.CutPrefix(s, "tls://")
	host, _, err := net.SplitHostPort(hostPort)
	if err != nil || strings.Contains(hostPort, "/") {
		return Address{}, fmt.Errorf("%q is not an address; write HOST:PORT, tls://HOST:PORT or unix:PATH", s)
	}
	ip, _ := netip.ParseAddr(host)
	return Address{HostPort: hostPort, TLS: forced || host != "localhost" && !ip.IsLoopback()}, nil
}

func (a Address) String() string {
	if a.Socket != "" {
		return "unix:" + a.Socket
	}
	return a.HostPort
}

func (a Address) network() (network, address string) {
	if a.Socket != "" {
		return "unix", a.Socket
	}
	return "tcp", a.HostPort
}

// idempotency returns what the contract declares for "/package.Service/Method".
// Retries and the read-only token both follow from it, so neither has a list
// of methods to fall out of date.
func idempotency(fullMethod string) descriptorpb.MethodOptions_IdempotencyLevel {
	name := protoreflect.FullName(strings.ReplaceAll(strings.TrimPrefix(fullMethod, "/"), "/", "."))
	found, err := protoregistry.GlobalFiles.FindDescriptorByName(name)
	if err != nil {
		return descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN
	}
	options, _ := found.Options().(*descriptorpb.MethodOptions)
	return options.GetIdempotencyLevel()
}

// readOnly reports whether a method changes nothing. gRPC's own, health and
// reflection, do not.
func readOnly(fullMethod string) bool {
	return strings.HasPrefix(fullMethod, "/grpc.") || idempotency(fullMethod) == descriptorpb.MethodOptions_NO_SIDE_EFFECTS
}
