package hostclient

import (
	"context"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/server/rpc"
)

// PoolPrefix begins the stored address of a pool's member.
const PoolPrefix = "pool:"

// Pool is the hosts that DNS lists under one name. A member is stored by its first
// label alone, so its tasks outlast a change of its address or of the pool's name.
type Pool struct {
	name, port  string
	credentials rpc.Credentials

	mu    sync.Mutex
	conns map[string]*grpc.ClientConn
}

var (
	poolAddress = regexp.MustCompile(`^(?:dns://([^/]+:\d+)/)?([\w.-]+):(\d+)$`)
	memberName  = regexp.MustCompile(`^[a-z0-9-]{1,63}$`)
)

// NewPool reads NAME:PORT or dns://SERVER:PORT/NAME:PORT.
func NewPool(address string, credentials rpc.Credentials) (*Pool, error) {
	parts := poolAddress.FindStringSubmatch(address)
	if parts == nil {
		return nil, fmt.Errorf("--pool: %q must be NAME:PORT, or dns://SERVER:PORT/NAME:PORT to choose the DNS server", address)
	}
	if server := parts[1]; server != "" {
		credentials.Resolver = &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, server)
		}}
	}
	return &Pool{name: parts[2], port: parts[3], credentials: credentials, conns: map[string]*grpc.ClientConn{}}, nil
}

func (p *Pool) conn(stored string) (conn *grpc.ClientConn, err error) {
	member, ok := strings.CutPrefix(stored, PoolPrefix)
	if !ok || !memberName.MatchString(member) {
		return nil, apierr.Invalid("this server's hosts are a pool; name one as %sMEMBER, or name a task", PoolPrefix)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if conn = p.conns[member]; conn == nil {
		if conn, err = rpc.Dial(rpc.Address{HostPort: net.JoinHostPort(member+"."+p.name, p.port), TLS: true}, p.credentials); err == nil {
			p.conns[member] = conn
		}
	}
	return conn, err
}

// Members returns the stored addresses of the hosts that DNS lists now.
func (p *Pool) Members(ctx context.Context) (members []string, _ error) {
	_, records, err := p.credentials.Resolver.LookupSRV(ctx, "grpc", "tcp", p.name)
	if len(records) == 0 {
		return nil, apierr.New(apierr.Unavailable, "DNS lists no host under %s; check that the hosts run (%v)", p.name, err)
	}
	for _, record := range records {
		label, _, _ := strings.Cut(strings.ToLower(record.Target), ".")
		members = append(members, PoolPrefix+label)
	}
	slices.Sort(members)
	return slices.Compact(members), nil
}

// Check returns why a member cannot take a task now, or nil.
func (p *Pool) Check(ctx context.Context, member string) error {
	conn, err := p.conn(member)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	resp, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{})
	if err == nil && resp.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
		return apierr.New(apierr.Unavailable, "it is stopping")
	}
	return err
}

// Close ends every connection.
func (p *Pool) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		conn.Close()
	}
	return nil
}
