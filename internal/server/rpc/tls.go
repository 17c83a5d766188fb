package rpc

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync/atomic"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// reloading reads TLS settings anew for each handshake. While they cannot be
// read, as between the change of a certificate and that of its key, the last good ones serve.
func reloading(load func() (*tls.Config, error)) (func() *tls.Config, error) {
	var good atomic.Pointer[tls.Config]
	first, err := load()
	good.Store(first)
	return func() *tls.Config {
		if config, err := load(); err == nil {
			good.Store(config)
		} else {
			slog.Warn("the TLS files cannot be read, so the last good ones stay in use", "error", err)
		}
		return good.Load()
	}, err
}

func loadIdentity(certFile, keyFile string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if certFile == "" && keyFile == "" {
		return config, nil
	}
	cert, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	config.Certificates = []tls.Certificate{cert}
	return config, nil
}

func loadAuthorities(flag, file string) (*x509.CertPool, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s: %s holds no certificate in PEM form", flag, file)
	}
	return pool, nil
}

func (s Security) loadTLS() (*tls.Config, error) {
	config, err := loadIdentity(s.CertFile, s.KeyFile)
	if err != nil {
		return nil, err
	}
	// A resumed session would show no new certificate.
	config.NextProtos, config.SessionTicketsDisabled = []string{"h2", "http/1.1"}, true
	if s.ClientCAFile != "" {
		config.ClientAuth = tls.VerifyClientCertIfGiven
		config.ClientCAs, err = loadAuthorities("--tls-client-ca", s.ClientCAFile)
	}
	return config, err
}

func (c Credentials) loadTLS() (*tls.Config, error) {
	config, err := loadIdentity(c.CertFile, c.KeyFile)
	if err == nil && c.CAFile != "" {
		config.RootCAs, err = loadAuthorities("--tls-ca", c.CAFile)
	}
	return config, err
}

// clientTLS is gRPC's TLS with the settings of the moment.
type clientTLS struct {
	credentials.TransportCredentials
	config func() *tls.Config
}

func (c clientTLS) ClientHandshake(ctx context.Context, authority string, conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return credentials.NewTLS(c.config()).ClientHandshake(ctx, authority, conn)
}

func (c clientTLS) Clone() credentials.TransportCredentials { return c }

// listenersTLS tells gRPC of the TLS that a listener has put on a connection. One
// server has listeners with it and without, so it cannot do the TLS itself.
type listenersTLS struct {
	credentials.TransportCredentials
}

func (listenersTLS) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	secure, ok := conn.(*tls.Conn)
	if !ok {
		return insecure.NewCredentials().ServerHandshake(conn)
	}
	if err := secure.HandshakeContext(context.Background()); err != nil { // gRPC has set a deadline.
		return nil, nil, err
	}
	return conn, credentials.TLSInfo{State: secure.ConnectionState(), CommonAuthInfo: credentials.CommonAuthInfo{SecurityLevel: credentials.PrivacyAndIntegrity}}, nil
}
