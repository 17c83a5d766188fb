package cli

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/recoup/recoup/internal/model/settings"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

func readTaskFlags(t *testing.T, line string) (settings.TaskRequest, error) {
	t.Helper()
	flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
	read := taskFlags(flags)
	if err := flags.Parse(strings.Fields(line)); err != nil {
		t.Fatal(err)
	}
	return read()
}

// A flag's default must not reach the request, or it would hide the variable and the file.
func TestOnlyTypedFlagsReachTheRequest(t *testing.T) {
	worktree := settings.SourcesRequest{Mode: materializerv1.SourceMode_SOURCE_MODE_WORKTREE}
	for line, want := range map[string]settings.TaskRequest{
		"":        {Sources: worktree},
		"--gate=": {Sources: worktree, Gate: new("")},
		"--agent=codex --attempts=3 --gate-timeout=1m --flaky=FAIL -y": {
			Sources: worktree,
			Agent:   settings.AgentRequest{Name: new("codex")},
			Policy: settings.PolicyRequest{
				Attempts:    new(int32(3)),
				GateTimeout: new(time.Minute),
				FlakyFails:  true,
				AutoConfirm: true,
			},
		},
	} {
		if got, err := readTaskFlags(t, line); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", line, got, err)
		}
	}
	for _, line := range []string{"--mode=copy", "--flaky=maybe"} {
		if _, err := readTaskFlags(t, line); err == nil {
			t.Errorf("%q was taken", line)
		}
	}
}
