package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/cmd/recoup/internal/daemon"
	"github.com/recoup/recoup/cmd/recoup/internal/follow"
	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/umask"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/attention"
	"github.com/recoup/recoup/internal/model/settings"
	"github.com/recoup/recoup/internal/server/rpc"
	"github.com/recoup/recoup/internal/server/service"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// app is what the commands share.
type app struct {
	services []service.Definition
	// out is for a command's result, and progress for the way there.
	out, progress *view.View
	// began is set once the command line has been accepted.
	began bool
	// hasReader is false for a command that only programs run.
	hasReader bool

	server, recoveryServer string
	credentials            rpc.Credentials
	json                   bool
	extraEnv               []string
	// stdinUsed means that a person, if there is one, is only at the terminal itself.
	stdinUsed bool
	// detached means that the command does not wait for the work that it starts.
	detached bool
	// conversing means that it stays for more prompts.
	conversing bool
	noPager    bool
	// typist is the one reader of the terminal, once it has been looked for.
	typist *typist

	launch      launchv1.LaunchServiceClient
	workspaces  launchv1.TaskWorkspaceServiceClient
	checkpoints launchv1.TaskCheckpointServiceClient
	recovery    recoveryv1.RecoveryServiceClient
	env         *commonv1.Environment
	conns       []*grpc.ClientConn

	// ending is closed when the command has done its work.
	ending       chan struct{}
	diskWatchers sync.WaitGroup
}

// client makes cmd a command that calls the API. Its function calls connect
// once it has checked its arguments, so that a mistake starts no daemon.
func (a *app) client(cmd *cobra.Command, run func(ctx context.Context, args []string) error) *cobra.Command {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVar(&a.json, "json", false, "print the result as one JSON object")
	flags.StringArrayVar(&a.extraEnv, "env", nil, "pass the variable `NAME`, or NAME=VALUE, to a remote host or a server over TCP")
	flags.StringVar(&a.server, "server", "", "call the server at `ADDR`, in place of your daemon")
	flags.StringVar(&a.recoveryServer, "recovery-server", "", "`ADDR` of the recovery service, if it is not at --server")
	flags.StringVar(&a.credentials.CAFile, "tls-ca", "", "trust the authorities in `FILE`")
	flags.StringVar(&a.credentials.CertFile, "tls-cert", "", "show the certificate in `FILE`, in place of a token")
	flags.StringVar(&a.credentials.KeyFile, "tls-key", "", "the certificate's key `FILE`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		for _, name := range []string{"server", "recovery-server", "tls-ca", "tls-cert", "tls-key"} {
			if flag := flags.Lookup(name); flag.Changed {
				a.out.ServerFlags = append(a.out.ServerFlags, "--"+name, flag.Value.String())
			}
		}
		a.detached, _ = flags.GetBool("detach") // A command with no such flag waits.
		a.progress.Verbose, _ = flags.GetBool("verbose")
		a.out.Verbose = a.progress.Verbose
		return run(cmd.Context(), args)
	}
	return cmd
}

// connected is client for a command whose arguments only the server can check.
func (a *app) connected(cmd *cobra.Command, run func(ctx context.Context, args []string) error) *cobra.Command {
	return a.client(cmd, func(ctx context.Context, args []string) error {
		if err := a.connect(ctx); err != nil {
			return err
		}
		return run(ctx, args)
	})
}

func (a *app) verboseFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolP("verbose", "v", false, "show all of each tool call's output and diff, and the agent's reasoning")
	return cmd
}

// withoutJSON is for a client that has no result to print.
func withoutJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Lookup("json").Hidden = true
	return cmd
}

func (a *app) connect(ctx context.Context) (err error) {
	if a.launch != nil {
		return nil
	}
	if a.env, err = a.environment(); err != nil {
		return err
	}
	conn, err := a.dial(ctx, a.server)
	if err != nil {
		return err
	}
	a.launch = launchv1.NewLaunchServiceClient(conn)
	a.workspaces = launchv1.NewTaskWorkspaceServiceClient(conn)
	a.checkpoints = launchv1.NewTaskCheckpointServiceClient(conn)
	if a.recoveryServer != "" {
		if conn, err = a.dial(ctx, a.recoveryServer); err != nil {
			return err
		}
	}
	a.recovery = recoveryv1.NewRecoveryServiceClient(conn)
	return nil
}

func (a *app) dial(ctx context.Context, server string) (conn *grpc.ClientConn, err error) {
	if server == "" {
		var d daemon.Daemon
		if d, err = daemon.Find(); err == nil {
			conn, err = d.Connect(ctx, a.progress.Notef)
		}
	} else if address, parseErr := rpc.ParseAddress(server); parseErr != nil {
		err = usage("%v", parseErr)
	} else {
		a.credentials.Token = cmp.Or(service.Token("RECOUP_TOKEN"), service.Token("RECOUP_READ_TOKEN"))
		conn, err = rpc.Dial(address, a.credentials)
		if err == nil {
			a.watchServersDisk(ctx, server, conn)
		}
	}
	if err == nil {
		a.conns = append(a.conns, conn)
	}
	return conn, err
}

func (a *app) close() {
	close(a.ending)
	a.diskWatchers.Wait()
	for _, conn := range a.conns {
		conn.Close()
	}
}

// environment returns this command's variables for a host on this machine. Even
// on loopback, TCP may be a tunnel to a shared one, which gets only what --env names.
func (a *app) environment() (*commonv1.Environment, error) {
	env := &commonv1.Environment{ExtendsHost: a.server != "" && !strings.HasPrefix(a.server, "unix:")}
	var vars environ.Env
	if !env.GetExtendsHost() {
		vars = environ.Own()
		if umask.IsKnown {
			env.Umask = new(uint32(umask.Own()))
		}
	}
	// A file that cannot be read may have asked for this. Whichever command needs the file reports it.
	file, loadErr := settings.Load()
	env.MemoryOnly = loadErr != nil || !file.KeepsVariables()
	vars, err := a.variables(a.withCallers(vars))
	for _, entry := range a.extraEnv {
		name, _, _ := strings.Cut(entry, "=")
		env.Named = append(env.Named, name)
	}
	for _, entry := range vars {
		env.Variables = append(env.Variables, []byte(entry))
	}
	return env, err
}

// variables adds those that --env names.
func (a *app) variables(vars environ.Env) (environ.Env, error) {
	for _, entry := range a.extraEnv {
		if !strings.Contains(entry, "=") {
			value, set := os.LookupEnv(entry)
			if !set {
				return nil, usage("--env %s: that variable is not set; export it, or write %[1]s=VALUE", entry)
			}
			entry += "=" + value
		}
		vars = vars.With(entry)
	}
	return vars, nil
}

func (a *app) follower(owns bool) *follow.Follower {
	return &follow.Follower{Launch: a.launch, Recovery: a.recovery, View: a.progress, Environment: a.env, Person: a.findPerson(), Owns: owns}
}

// result prints a command's result: as JSON if that was asked for, else with show.
func (a *app) result(m proto.Message, show func()) error {
	if !a.json {
		show()
		return nil
	}
	text, err := protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}.Marshal(m)
	if err != nil {
		return err
	}
	// protojson varies its spacing on purpose.
	var indented bytes.Buffer
	if err := json.Indent(&indented, text, "", "  "); err != nil {
		return err
	}
	_, err = fmt.Println(indented.String())
	return err
}

// hint adds to a server's error what only the command line can offer.
type hint struct {
	error
	text string
}

func (h hint) Unwrap() error { return h.error }

// explain returns an error's message, with the next step where gRPC's has none.
func (a *app) explain(err error) string {
	if left, ok := errors.AsType[jobLeft](err); ok {
		return left.Error()
	}
	message := apierr.From(err).Message
	if hinted, ok := errors.AsType[hint](err); ok {
		message += ". " + hinted.text
	}
	switch code := status.Code(err); {
	case code == codes.Unavailable && a.server != "" && len(status.Convert(err).Details()) == 0:
		return fmt.Sprintf("the server does not answer; check its address, and that it runs (%s)", message)
	case errors.Is(err, attention.ErrOldServer):
		return message + ". Work that has started goes on."
	case code == codes.Unimplemented:
		return fmt.Sprintf("the server does not offer this; upgrade it, or if recovery runs apart from launch, give --recovery-server (%s)", message)
	}
	return message
}
