package service

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/recoup/recoup/internal/server/rpc"
	"github.com/recoup/recoup/internal/testenv"
)

func parse(t *testing.T, args string) (Config, error) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	read := Flags(flags)
	if err := flags.Parse(strings.Fields(args)); err != nil {
		t.Fatal(err)
	}
	return read()
}

func TestAFlagBeatsItsVariable(t *testing.T) {
	t.Setenv("RECOUP_MAX_AGENTS", "3")
	t.Setenv("RECOUP_RATE_LIMIT", "4")
	if c := testenv.Must(parse(t, "--rate-limit 0"))(t); c.MaxAgents != 3 || c.RateLimit != 0 {
		t.Errorf("the limits are %d agents and %d calls", c.MaxAgents, c.RateLimit)
	}
	t.Setenv("RECOUP_MAX_AGENTS", "many")
	if _, err := parse(t, ""); err == nil || !strings.Contains(err.Error(), "RECOUP_MAX_AGENTS") {
		t.Errorf("a malformed variable gave %v", err)
	}
}

func TestSettingsThatCannotWorkAreRefused(t *testing.T) {
	for args, want := range map[string]string{
		"--pool hosts.test:1 --executor a.test:1": "--pool",
		"--pool hosts.test:1 --hosts a=ssh://a":   "--pool",
		"--host-timeout -1s":                      "--host-timeout",
		"--hosts far=gopher://a":                  "--hosts far",
	} {
		if _, err := parse(t, args); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s gave %v", args, err)
		}
	}
}

func TestWithMutualTLSNoHostLearnsTheToken(t *testing.T) {
	t.Setenv("RECOUP_TOKEN", "secret\n")
	for args, want := range map[string]rpc.Credentials{
		"--tls-cert c --tls-key k --tls-ca ca":             {CAFile: "ca", Token: "secret"},
		"--tls-cert c --tls-key k --tls-client-ca clients": {CAFile: "clients", CertFile: "c", KeyFile: "k"},
	} {
		if got := testenv.Must(parse(t, args))(t).credentials(); got != want {
			t.Errorf("%s gave %+v", args, got)
		}
	}
}
