package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/recoup/recoup/internal/server/rpc"
)

func (p *Process) listenHTTP(ctx context.Context) error {
	config := p.runtime.config
	if config.HTTP == "" {
		return nil
	}
	address, err := rpc.ParseAddress(config.HTTP)
	if err == nil && address.Socket != "" {
		err = errors.New("it takes HOST:PORT")
	}
	if err == nil {
		p.web, err = config.Security.Listen(ctx, address)
	}
	if err != nil {
		return fmt.Errorf("--http: %w", err)
	}
	p.runtime.onClose(func() error {
		p.web.Close() // If it was served, it is closed already.
		return nil
	})
	return nil
}

func (p *Process) serveHTTP(ctx context.Context) error {
	r := p.runtime
	server := &http.Server{
		ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(r.Log.Handler(), slog.LevelDebug),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			scheme, token, _ := strings.Cut(req.Header.Get("Authorization"), " ")
			if !strings.EqualFold(scheme, "Bearer") {
				token = ""
			}
			if r.config.Security.Tokens.Identify(token, req.TLS).Access == rpc.NoAccess {
				w.Header().Set("WWW-Authenticate", "Bearer")
				http.Error(w, "Send the header Authorization: Bearer TOKEN, with the server's RECOUP_TOKEN or RECOUP_READ_TOKEN.", http.StatusUnauthorized)
				return
			}
			r.Routes.ServeHTTP(w, req)
		}),
	}
	context.AfterFunc(ctx, func() { server.Close() })
	r.Log.Info("serving HTTP", "http_address", p.web.Addr().String())
	if err := server.Serve(p.web); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
