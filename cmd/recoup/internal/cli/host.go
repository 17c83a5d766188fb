package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recoup/recoup/cmd/recoup/internal/daemon"
	"github.com/recoup/recoup/internal/control/transport"
	"github.com/recoup/recoup/internal/server/service"
)

// hostCommand is what another Recoup runs here, through ssh or docker.
func (a *app) hostCommand() *cobra.Command {
	connect := &cobra.Command{Use: "connect", Short: "Join stdio to the host's services", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		return connectStdio(cmd.Context())
	}}
	cmd := group("host", "Be a host for another Recoup", connect, a.daemonRunCommand(service.Executor, service.Materializer))
	cmd.Hidden = true
	return cmd
}

func connectStdio(ctx context.Context) error {
	d, err := daemon.Find()
	if err != nil {
		return err
	}
	d.Command = "host"
	if err := followAgent(strings.TrimSuffix(d.Socket, ".sock") + ".ssh"); err != nil {
		return err
	}
	conn, err := d.Open(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	fmt.Printf("\n%s %s\n", transport.Marker, transport.Ready)
	ended := make(chan error, 2)
	splice := func(to io.Writer, from io.Reader) {
		_, err := io.Copy(to, from)
		ended <- err
	}
	go splice(conn, os.Stdin)
	go splice(os.Stdout, conn)
	select {
	case err = <-ended:
	case <-ctx.Done():
	}
	return err
}

// followAgent points a link at this connection's ssh agent, and has the services use
// the link: a forwarded agent's socket ends with its connection, and they outlive that.
func followAgent(link string) error {
	const variable = "SSH_AUTH_SOCK"
	socket, staged := os.Getenv(variable), fmt.Sprint(link, ".", os.Getpid())
	if socket == "" || socket == link {
		return nil
	}
	if err := os.Symlink(socket, staged); err != nil {
		return err
	}
	if err := os.Rename(staged, link); err != nil {
		return err
	}
	return os.Setenv(variable, link)
}
