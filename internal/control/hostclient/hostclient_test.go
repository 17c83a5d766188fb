package hostclient

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/server/rpc"
	"github.com/recoup/recoup/internal/testenv"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

func TestPersist(t *testing.T) {
	refused := status.Error(codes.Unavailable, "refused")
	for name, c := range map[string]struct {
		err error
		// lasts is how long the host goes on giving that error.
		lasts time.Duration
		want  func(error) bool
	}{
		"waits out a restart":                         {refused, 50 * time.Second, func(err error) bool { return err == nil }},
		"gives up on a host that stays away":          {refused, 70 * time.Second, IsUnreachable},
		"passes a refusal on at once":                 {apierr.Invalid("no"), time.Second, func(err error) bool { return apierr.Is(err, apierr.InvalidArgument) }},
		"does not blame the host for a lost database": {apierr.New(apierr.DatabaseDown, "no"), time.Second, apierr.IsReplicas},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				back := time.Now().Add(c.lasts)
				err := newHost(&failingConn{}, nil, time.Minute).Persist(t.Context(), func() error {
					if time.Now().Before(back) {
						return c.err
					}
					return nil
				})
				if !c.want(err) {
					t.Errorf("got %v", err)
				}
			})
		})
	}
}

func TestWhileAnsweringOutlastsSlowWorkButNotItsHost(t *testing.T) {
	listener := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	pings := make(chan struct{}, 100)
	server := grpc.NewServer(grpc.UnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		pings <- struct{}{}
		return handle(ctx, req)
	}))
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	go server.Serve(listener) //nolint:errcheck // The work stops it.
	conn := testenv.Must(rpc.Dial(rpc.Address{HostPort: listener.Addr().String()}, rpc.Credentials{}))(t)
	defer conn.Close()

	err := newHost(conn, nil, time.Hour).WhileAnswering(t.Context(), func(ctx context.Context) error {
		<-pings
		<-pings
		if ctx.Err() != nil {
			return errors.New("the work was ended while its host answered")
		}
		server.Stop()
		<-ctx.Done()
		return ctx.Err()
	})
	if !IsUnreachable(err) {
		t.Errorf("got %v", err)
	}
}

func TestAHostThatLeftTheSettingsIsOutOfReach(t *testing.T) {
	hosts := New(nil, nil, new(Links), Settings{Named: map[string]string{"kept": "ssh://kept.invalid"}})
	if _, err := hosts.Dial("gone"); !apierr.Is(err, apierr.InvalidArgument) || !strings.Contains(err.Error(), "kept") {
		t.Errorf("a caller who names it gets %v", err)
	}
	if err := hosts.Of("gone").EndOperations(t.Context(), "owner"); !IsUnreachable(err) || !strings.Contains(err.Error(), "gone is not in the settings") {
		t.Errorf("a task that has it gets %v", err)
	}
}

func TestARemoteHostGetsOnlyTheVariablesThatWereNamed(t *testing.T) {
	env := &commonv1.Environment{Variables: [][]byte{[]byte("PRIVATE=1"), []byte("NAMED=2")}, Named: []string{"NAMED"}}
	if sent := forRemote(env); len(sent.GetVariables()) != 1 || string(sent.GetVariables()[0]) != "NAMED=2" || !sent.GetExtendsHost() {
		t.Errorf("it is sent %v", sent)
	}
	if len(env.GetVariables()) != 2 {
		t.Errorf("the caller's own are now %v", env)
	}
}
