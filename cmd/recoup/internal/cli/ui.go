package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"github.com/recoup/recoup/cmd/recoup/internal/local"
	"github.com/recoup/recoup/cmd/recoup/internal/monitor"
	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/server/rpc"
	"github.com/recoup/recoup/internal/server/service"
)

type uiOptions struct {
	listen           string
	hosts            []string
	security         rpc.Security
	noOpen, readOnly bool
}

func (a *app) uiCommand() *cobra.Command {
	var o uiOptions
	cmd := &cobra.Command{
		Use: "ui", Short: "Open the monitor: a live page to start, review and land tasks on", Args: cobra.NoArgs,
		Long: `Open the monitor: a live page to start, review and land tasks on.

It runs until Ctrl-C. On loopback it prints a link with a token of its own. It also
takes RECOUP_TOKEN, and RECOUP_READ_TOKEN, which sees no buttons. Beyond loopback it
takes only those, and needs --cert and --key.`,
	}
	flags := cmd.Flags()
	flags.StringVar(&o.listen, "address", "127.0.0.1:0", "serve the page on `HOST:PORT`; port 0 is any free one")
	flags.BoolVar(&o.noOpen, "no-open", false, "print the link, and start no browser")
	flags.BoolVar(&o.readOnly, "read-only", false, "give nobody any buttons")
	flags.StringSliceVar(&o.hosts, "public-host", nil, "also answer to the names `NAME,...`")
	flags.StringVar(&o.security.CertFile, "cert", "", "serve HTTPS with the certificate in `FILE`")
	flags.StringVar(&o.security.KeyFile, "key", "", "the certificate's key `FILE`")
	return withoutJSON(a.client(cmd, func(ctx context.Context, _ []string) error { return a.serveMonitor(ctx, o) }))
}

func (a *app) serveMonitor(ctx context.Context, o uiOptions) error {
	address, err := rpc.ParseAddress(o.listen)
	write, read := service.Token("RECOUP_TOKEN"), service.Token("RECOUP_READ_TOKEN")
	switch {
	case err != nil || address.Socket != "":
		return usage("--address %s must be HOST:PORT", o.listen)
	case address.TLS && (o.security.CertFile == "" || write+read == ""):
		return usage("beyond loopback the monitor needs --cert, --key, and RECOUP_TOKEN or RECOUP_READ_TOKEN")
	}
	access := rpc.WriteAccess
	// With only the read token for its server, no button could work.
	overTCP := a.server != "" && !strings.HasPrefix(a.server, "unix:")
	if o.readOnly || overTCP && write == "" && a.credentials.CertFile == "" {
		access = rpc.ReadAccess
	}
	own, host := rand.Text(), (&url.URL{Host: address.HostPort}).Hostname()
	auth := monitor.NewAuth(map[string]rpc.Access{read: rpc.ReadAccess, write: access, own: access}, append(o.hosts, host))
	o.security.Tokens.Write = own
	listener, err := o.security.Listen(ctx, address)
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := a.connect(ctx); err != nil {
		return err
	}

	link := "http://" + listener.Addr().String()
	if o.security.CertFile != "" {
		link = "https://" + listener.Addr().String()
	}
	if address.TLS { // This line goes to a log, which must hold no token.
		a.out.Printf("The monitor is at %s. Sign in with a token.", link)
	} else {
		a.out.Printf("%s/?token=%s", link, own)
	}
	if !address.TLS && !o.noOpen && isTerminal(os.Stdout) {
		a.progress.Notef("The monitor runs until Ctrl-C.")
		browser.Stdout, browser.Stderr = io.Discard, io.Discard
		environ.UnsetCredentials()
		go browser.OpenURL(link + "/?token=" + auth.Ticket(own)) //nolint:errcheck // The link has been printed.
	}
	api := monitor.API{
		Launch:       a.launch,
		Workspaces:   a.workspaces,
		Checkpoints:  a.checkpoints,
		Recovery:     a.recovery,
		Environment:  a.env,
		WithIdentity: a.withIdentity,
		Settings:     local.Settings,
	}
	server := &http.Server{
		Handler:           monitor.Handler(api, auth),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ErrorLog:          log.New(io.Discard, "", 0),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       time.Minute,
		MaxHeaderBytes:    64 << 10,
	}
	context.AfterFunc(ctx, func() { server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
