package hostclient

import (
	"context"

	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/control/transport"
	"github.com/recoup/recoup/internal/model/apierr"
)

// Of returns the host at the address that a task or run has stored. If the settings no longer
// have it, it is a host that is out of reach: its work can be stopped and removed all the same.
func (h *Hosts) Of(stored string) *Host {
	if host, err := h.Dial(stored); err == nil {
		return host
	}
	conn := &failingConn{apierr.Fault(apierr.HostUnreachable, nil,
		"the host %s is not in the settings; put it back and restart Recoup, or remove the task with --force", transport.Describe(stored))}
	return newHost(conn, conn, 0)
}

// failingConn fails every call with one error.
type failingConn struct{ err error }

func (c *failingConn) Invoke(context.Context, string, any, any, ...grpc.CallOption) error {
	return c.err
}

func (c *failingConn) NewStream(context.Context, *grpc.StreamDesc, string, ...grpc.CallOption) (grpc.ClientStream, error) {
	return nil, c.err
}
