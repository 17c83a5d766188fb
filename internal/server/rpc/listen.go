package rpc

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
)

// Security is what guards a server's TCP listeners.
type Security struct {
	Tokens            Tokens
	CertFile, KeyFile string
	// ClientCAFile holds the authorities whose certificates may call anything.
	ClientCAFile string
}

// Listen opens an address, and refuses one that would be left unguarded.
func (s Security) Listen(ctx context.Context, a Address) (net.Listener, error) {
	if a.Socket != "" {
		return listenUnix(ctx, a.Socket)
	}
	if s.Tokens.Write == "" && s.ClientCAFile == "" {
		return nil, fmt.Errorf("listening on %s needs a token; set RECOUP_TOKEN to a long random value, or give --tls-client-ca", a)
	}
	if s.Tokens.Read != "" && s.Tokens.Read == s.Tokens.Write {
		return nil, errors.New("RECOUP_READ_TOKEN is the same as RECOUP_TOKEN, so whoever may read could write; give it a value of its own")
	}
	var config *tls.Config
	switch {
	case (s.CertFile == "") != (s.KeyFile == ""):
		return nil, errors.New("give both --tls-cert and --tls-key, or neither")
	case s.CertFile != "":
		current, err := reloading(s.loadTLS)
		if err != nil {
			return nil, err
		}
		config = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return current(), nil }}
	case s.ClientCAFile != "":
		return nil, errors.New("--tls-client-ca needs --tls-cert and --tls-key")
	case a.TLS:
		return nil, fmt.Errorf("listening on %s needs TLS; give --tls-cert and --tls-key, or listen on 127.0.0.1", a)
	}
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", a.HostPort)
	if err != nil || config == nil {
		return l, err
	}
	return tls.NewListener(l, config), nil
}

func listenUnix(ctx context.Context, path string) (net.Listener, error) {
	if conn, err := new(net.Dialer).DialContext(ctx, "unix", path); err == nil {
		conn.Close()
		return nil, fmt.Errorf("another process listens on %s; stop it, or choose another path", path)
	}
	// Nothing answers, so a socket here was left by a killed process. Any other
	// kind of file is not ours to remove.
	if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSocket != 0 {
		if err := os.Remove(path); err != nil {
			return nil, err
		}
	}
	l, err := new(net.ListenConfig).Listen(ctx, "unix", path)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}
