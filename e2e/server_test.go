package e2e

import (
	"regexp"
	"slices"
	"syscall"

	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/server/rpc"
	"github.com/recoup/recoup/internal/testenv"
)

type server struct {
	*process
	address string
}

// serve starts a program on a loopback port of the system's choosing, unless args name one.
func (u *user) serve(program string, args ...string) *server {
	u.t.Helper()
	return u.command(program, slices.Insert(args, 0, "--listen", "127.0.0.1:0")...).start().serving()
}

func (p *process) serving() *server { return &server{p, p.logged("address")} }

// logged waits for a field of the process's log, and returns its first value.
func (p *process) logged(field string) string {
	p.t.Helper()
	p.prints(`"` + field + `":`)
	return regexp.MustCompile(`"` + field + `":"([^"]+)"`).FindStringSubmatch(p.stderr.String())[1]
}

func (s *server) stop() {
	s.t.Helper()
	if err := s.Process.Signal(syscall.SIGTERM); err != nil {
		s.t.Fatal(err)
	}
	s.exits(0)
}

func (u *user) dialTCP(address, token string) *grpc.ClientConn {
	conn := testenv.Must(rpc.Dial(rpc.Address{HostPort: address}, rpc.Credentials{Token: token}))(u.t)
	u.t.Cleanup(func() { conn.Close() })
	return conn
}
