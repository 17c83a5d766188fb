package service

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/recoup/recoup/internal/control/transport"
	"github.com/recoup/recoup/internal/server/rpc"
)

const (
	defaultHostTimeout     = 2 * time.Minute
	defaultCheckpointDays  = 14
	defaultCheckpointSpace = 5 << 30
)

// Config is the settings of a process.
type Config struct {
	// Listen is an address for rpc.ParseAddress.
	Listen string
	// HTTP is the address of the plain HTTP endpoints, or empty for none.
	HTTP string
	// Health is the address of a port for probes, or empty for none.
	Health string
	// DB is a PostgreSQL URL, or empty for SQLite.
	DB string
	// Pool is an address for hostclient.NewPool, or empty for none.
	Pool string
	// Roots are where a shared host may work, beside its own directories.
	Roots []string
	// Secrets is the directory of a host's credentials, or empty.
	Secrets string
	// MaxAgents and RateLimit are zero for no limit.
	MaxAgents, RateLimit uint
	// CheckpointDays and CheckpointSpace bound a host's store. Each is zero for the default.
	CheckpointDays  float64
	CheckpointSpace ByteSize
	// MCP is the command that serves tools to agents. It is no flag: only a user's daemon has one.
	MCP []string
	// Notifier is nil but in a user's daemon.
	Notifier Notifier
	// KeepVariables seals callers' variables in the state directory. Only a user's daemon does so.
	KeepVariables bool
	// KeepSpares lets tasks ask for spares. It is for a user's daemon that shares its database with no other.
	KeepSpares bool
	// Peers are the addresses of the services that run elsewhere.
	Peers            map[Name]string
	Security         rpc.Security
	CAFile           string
	AllowAutoConfirm bool
	// HostTimeout is zero for the default.
	HostTimeout time.Duration
	// Hosts are the addresses of remote hosts, by name.
	Hosts    map[string]string
	LogLevel slog.Level
}

// Flags defines the settings as flags. The function that it returns reads them
// after parsing, and takes RECOUP_* variables for those that were not given.
func Flags(flags *pflag.FlagSet) func() (Config, error) {
	var c Config
	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	own.StringVar(&c.Listen, "listen", "", "listen on `ADDR`: HOST:PORT or unix:PATH")
	own.StringVar(&c.HTTP, "http", "", "also serve the HTTP endpoints on `ADDR`")
	own.StringVar(&c.Health, "health", "", "also answer gRPC health checks, and nothing else, without TLS on `ADDR`")
	own.StringVar(&c.DB, "db", "", "keep tasks and runs in the PostgreSQL database at `URL`, which replicas share")
	own.StringVar(&c.Pool, "pool", "", "work on the hosts that DNS lists under `NAME:PORT`")
	own.StringSliceVar(&c.Roots, "roots", nil, "let callers over TCP name files under `DIR,...`")
	own.StringVar(&c.Secrets, "secrets", "", "give agents, gates and git the credentials in `DIR`")
	own.UintVar(&c.MaxAgents, "max-agents", 0, "run at most `N` tasks' agents at once, and queue the rest")
	own.Float64Var(&c.CheckpointDays, "checkpoint-days", defaultCheckpointDays, "keep checkpoints for `N` days")
	c.CheckpointSpace = defaultCheckpointSpace
	own.Var(&c.CheckpointSpace, "checkpoint-space", "drop the oldest checkpoints once the store takes more than `SIZE`, such as 500MiB")
	own.UintVar(&c.RateLimit, "rate-limit", 500, "refuse a caller over TCP past `N` calls a second; 0 is no limit")
	peers := map[Name]*string{}
	for _, name := range []Name{Executor, Materializer, Recovery} {
		peers[name] = own.String(string(name), "", fmt.Sprintf("`ADDR` of the %s service, if it runs elsewhere", name))
	}
	own.StringVar(&c.Security.CertFile, "tls-cert", "", "serve TLS with the certificate in `FILE`")
	own.StringVar(&c.Security.KeyFile, "tls-key", "", "the certificate's key `FILE`")
	own.StringVar(&c.CAFile, "tls-ca", "", "trust the authorities in `FILE` when calling other services")
	own.StringVar(&c.Security.ClientCAFile, "tls-client-ca", "", "mutual TLS: let certificates from the authorities in `FILE` call anything")
	own.BoolVar(&c.AllowAutoConfirm, "allow-auto-confirm", false, "let callers over TCP have fixes applied without a person")
	own.DurationVar(&c.HostTimeout, "host-timeout", defaultHostTimeout, "fail work on a host that has been out of reach for this long")
	own.StringToStringVar(&c.Hosts, "hosts", nil, "offer callers the remote hosts `NAME=ADDRESS,...`")
	own.TextVar(&c.LogLevel, "log-level", slog.LevelInfo, "`LEVEL` is debug, info, warn or error")
	flags.AddFlagSet(own)

	return func() (Config, error) {
		var failure error
		own.VisitAll(func(f *pflag.Flag) { failure = cmp.Or(failure, FromVariable(f)) })
		c.Peers = map[Name]string{}
		for name, address := range peers {
			c.Peers[name] = *address
		}
		c.Security.Tokens = rpc.Tokens{Write: Token("RECOUP_TOKEN"), Read: Token("RECOUP_READ_TOKEN")}
		return c, cmp.Or(failure, c.check())
	}
}

func (c Config) check() error {
	if c.Pool != "" && (c.Peers[Executor] != "" || c.Peers[Materializer] != "" || len(c.Hosts) > 0) {
		return errors.New("--pool takes the place of --executor, --materializer and --hosts; leave those out")
	}
	if c.HostTimeout < 0 {
		return errors.New("--host-timeout must not be negative")
	}
	// It is written so that NaN fails too. A duration holds little more than 100,000 days.
	if inRange := c.CheckpointDays > 0 && c.CheckpointDays <= 100_000; !inRange {
		return errors.New("--checkpoint-days must be more than 0, and at most 100000")
	}
	for name, address := range c.Hosts {
		if _, err := transport.Parse(address, ""); err != nil {
			return fmt.Errorf("--hosts %s: %w", name, err)
		}
	}
	return nil
}

// credentials are what the process shows to other services. With mutual TLS that is
// its certificate alone, so that no host learns the token.
func (c Config) credentials() rpc.Credentials {
	if s := c.Security; s.ClientCAFile != "" {
		return rpc.Credentials{CAFile: cmp.Or(c.CAFile, s.ClientCAFile), CertFile: s.CertFile, KeyFile: s.KeyFile}
	}
	return rpc.Credentials{CAFile: c.CAFile, Token: c.Security.Tokens.Write}
}

// Token reads a token from a variable, without the newline that a file gave it.
func Token(variable string) string { return strings.TrimSpace(os.Getenv(variable)) }

// FromVariable sets a flag that was not given from its variable, if that is
// set: RECOUP_LOG_LEVEL for --log-level.
func FromVariable(f *pflag.Flag) error {
	name := "RECOUP_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
	if value := os.Getenv(name); value != "" && !f.Changed {
		if err := f.Value.Set(value); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}
