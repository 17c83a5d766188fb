package rpc

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
	"github.com/recoup/recoup/internal/testenv"
	"github.com/recoup/recoup/internal/testenv/certs"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	daemonv1 "github.com/recoup/recoup/pkg/api/daemon/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

type unruly struct {
	launchv1.UnimplementedLaunchServiceServer
	daemonv1.UnimplementedDaemonServiceServer
	calls    atomic.Int32
	watching chan struct{}
}

func (u *unruly) GetTask(ctx context.Context, req *launchv1.GetTaskRequest) (*launchv1.GetTaskResponse, error) {
	if _, has := ctx.Deadline(); !has {
		return nil, apierr.Invalid("no deadline")
	}
	switch req.GetTaskId() {
	case "panic":
		panic("oops")
	case "leak":
		return nil, &os.PathError{Op: "open", Path: "https://me:hunter2@example.com", Err: os.ErrInvalid}
	case "flaky":
		if u.calls.Add(1) < 3 {
			return nil, apierr.New(apierr.Unavailable, "not yet")
		}
	}
	return &launchv1.GetTaskResponse{}, nil
}

func (u *unruly) Stop(context.Context, *daemonv1.StopRequest) (*daemonv1.StopResponse, error) {
	u.calls.Add(1)
	return nil, apierr.New(apierr.Unavailable, "not yet")
}

func (u *unruly) WatchTask(_ *launchv1.WatchTaskRequest, stream grpc.ServerStreamingServer[launchv1.WatchTaskResponse]) error {
	close(u.watching)
	<-stream.Context().Done()
	return stream.Context().Err()
}

// startServer runs a server with TLS, and returns a function that dials it with a token.
func startServer(t *testing.T) (*Server, *unruly, func(token string) *grpc.ClientConn) {
	ca := certs.New(t)
	file := ca.Issue("server")
	security := Security{Tokens: Tokens{Write: "write", Read: "read"}, CertFile: file, KeyFile: file}
	listener := testenv.Must(security.Listen(t.Context(), Address{HostPort: "127.0.0.1:0"}))(t)
	server, impl := NewServer(Policy{Tokens: security.Tokens}, slog.New(slog.DiscardHandler)), &unruly{watching: make(chan struct{})}
	launchv1.RegisterLaunchServiceServer(server, impl)
	daemonv1.RegisterDaemonServiceServer(server, impl)
	go server.Serve(listener) //nolint:errcheck // It ends with the test.
	t.Cleanup(server.Stop)
	return server, impl, func(token string) *grpc.ClientConn {
		conn := testenv.Must(Dial(testenv.Must(ParseAddress("tls://"+listener.Addr().String()))(t), Credentials{Token: token, CAFile: ca.File}))(t)
		t.Cleanup(func() { conn.Close() })
		return conn
	}
}

func TestCalls(t *testing.T) {
	_, impl, dial := startServer(t)
	for _, c := range []struct {
		token, id string
		want      commonv1.ErrorReason
	}{
		{"", "", apierr.Unauthenticated}, {"writ", "", apierr.Unauthenticated}, {"read", "", 0},
		{"write", "panic", apierr.Internal}, {"write", "leak", apierr.Internal}, {"write", "flaky", 0},
	} {
		_, err := launchv1.NewLaunchServiceClient(dial(c.token)).GetTask(t.Context(), &launchv1.GetTaskRequest{TaskId: c.id})
		if c.want == 0 && err != nil || c.want != 0 && (!apierr.Is(err, c.want) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
	if _, err := daemonv1.NewDaemonServiceClient(dial("read")).Stop(t.Context(), &daemonv1.StopRequest{}); !apierr.Is(err, apierr.Forbidden) {
		t.Errorf("a mutation with the read token got %v", err)
	}
	impl.calls.Store(0)
	if _, err := daemonv1.NewDaemonServiceClient(dial("write")).Stop(t.Context(), &daemonv1.StopRequest{}); err == nil || impl.calls.Load() != 1 {
		t.Errorf("a call that is not idempotent was made %d times (%v)", impl.calls.Load(), err)
	}
}

func TestStopTellsWatchersToComeBack(t *testing.T) {
	server, impl, dial := startServer(t)
	stream := testenv.Must(launchv1.NewLaunchServiceClient(dial("read")).WatchTask(t.Context(), &launchv1.WatchTaskRequest{}))(t)
	<-impl.watching
	server.Stop()
	if _, err := stream.Recv(); !Transient(err) || !strings.Contains(err.Error(), "stopping") {
		t.Errorf("got %v", err)
	}
}

func TestListenRefusesWhatWouldBeUnguarded(t *testing.T) {
	file := filepath.Join(t.TempDir(), "notes")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for address, c := range map[string]struct{ token, want string }{
		"127.0.0.1:0": {"", "needs a token"}, ":0": {"t", "needs TLS"}, "unix:" + file: {"", "in use"},
	} {
		_, err := Security{Tokens: Tokens{Write: c.token}}.Listen(t.Context(), testenv.Must(ParseAddress(address))(t))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", address, err, c.want)
		}
	}
	for want, s := range map[string]Security{
		"could write": {Tokens: Tokens{Write: "t", Read: "t"}}, "give both": {Tokens: Tokens{Write: "t"}, KeyFile: file},
	} {
		if _, err := s.Listen(t.Context(), Address{HostPort: "127.0.0.1:0"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestMutualTLSFollowsItsFiles(t *testing.T) {
	dir, old, next := t.TempDir(), certs.New(t), certs.New(t)
	in := func(name string) string { return filepath.Join(dir, name) }
	install := func(ca *certs.Authority) {
		testenv.Sh(t, dir, commands.Join("cp", ca.File, "ca")+";"+commands.Join("cp", ca.Issue("server"), "server")+";"+commands.Join("cp", ca.Issue("client"), "client"))
	}
	install(old)
	listener := testenv.Must(Security{CertFile: in("server"), KeyFile: in("server"), ClientCAFile: in("ca")}.Listen(t.Context(), Address{HostPort: "127.0.0.1:0"}))(t)
	server := NewServer(Policy{}, slog.New(slog.DiscardHandler))
	launchv1.RegisterLaunchServiceServer(server, &unruly{})
	go server.Serve(listener) //nolint:errcheck // It ends with the test.
	t.Cleanup(server.Stop)
	dial := func(ca, cert string) launchv1.LaunchServiceClient {
		conn := testenv.Must(Dial(Address{HostPort: listener.Addr().String(), TLS: true}, Credentials{CAFile: ca, CertFile: cert, KeyFile: cert}))(t)
		t.Cleanup(func() { conn.Close() })
		return launchv1.NewLaunchServiceClient(conn)
	}
	want := func(who string, client launchv1.LaunchServiceClient, reason commonv1.ErrorReason) {
		t.Helper()
		if _, err := client.GetTask(t.Context(), &launchv1.GetTaskRequest{}); (err != nil || reason != 0) && !apierr.Is(err, reason) {
			t.Errorf("%s got %v, want %v", who, err, reason)
		}
	}
	want("a client with a certificate", dial(old.File, old.Issue("me")), 0)
	want("a client with none", dial(old.File, ""), apierr.Unauthenticated)
	madeBefore := dial(in("ca"), in("client"))
	install(next)
	want("a client whose files changed too", madeBefore, 0)
	want("a client of the old authority", dial(next.File, old.Issue("me")), apierr.Unauthenticated)
	testenv.Sh(t, dir, "echo half >server")
	want("a client in the middle of a change", dial(next.File, next.Issue("me")), 0)
}

func TestARateLimitRefusesAtOnce(t *testing.T) {
	policy := Policy{Tokens: Tokens{Write: "write", Read: "read"}, RateLimit: 1}
	listener := testenv.Must(Security{Tokens: policy.Tokens}.Listen(t.Context(), Address{HostPort: "127.0.0.1:0"}))(t)
	server := NewServer(policy, slog.New(slog.DiscardHandler))
	launchv1.RegisterLaunchServiceServer(server, &unruly{})
	go server.Serve(listener) //nolint:errcheck // It ends with the test.
	t.Cleanup(server.Stop)
	call := func(token string, req *launchv1.GetTaskRequest) error {
		conn := testenv.Must(Dial(Address{HostPort: listener.Addr().String()}, Credentials{Token: token}))(t)
		defer conn.Close()
		_, err := launchv1.NewLaunchServiceClient(conn).GetTask(t.Context(), req)
		return err
	}
	testenv.Eventually(t, "a caller is refused", func() bool { return apierr.Is(call("read", &launchv1.GetTaskRequest{}), apierr.RateLimited) })
	if err := call("write", &launchv1.GetTaskRequest{}); err != nil {
		t.Errorf("another caller got %v", err)
	}
	if err := call("write", &launchv1.GetTaskRequest{TaskId: strings.Repeat("a", maxRequestBytes)}); status.Code(err) != codes.ResourceExhausted || Transient(err) {
		t.Errorf("a message past the limit got %v", err)
	}
}
