package commands

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

func TestACommandThatCannotRunIsRefused(t *testing.T) {
	for want, c := range map[string]*commonv1.Command{
		"is empty":            {Line: " "},
		"both a line and":     {Line: "make", Argv: []string{"make"}},
		"NUL":                 {Argv: []string{"a\x00b"}},
		"over 64 KiB":         {Line: strings.Repeat("x", maxLength+1)},
		"not a whole command": {Line: "echo 'open"},
		"between 0 and 24h":   {Line: "make", Timeout: durationpb.New(25 * time.Hour)},
	} {
		if err := Check("gate", c); !apierr.Is(err, apierr.InvalidArgument) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if err := Check("gate", &commonv1.Command{Argv: []string{"echo", "'"}}); err != nil {
		t.Errorf("a quote in argv was refused: %v", err)
	}
}

func TestACommandIsShownAsTypedWithoutItsSecrets(t *testing.T) {
	if got, want := Line(&commonv1.Command{Argv: []string{"echo", "a b", "$HOME"}}), "echo 'a b' '$HOME'"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	c := &commonv1.Command{Line: "DB_PASSWORD=correct-horse make test ARG=battery-staple"}
	got := Redacted(c, []string{"API_TOKEN=battery-staple"})
	if strings.Contains(got, "horse") || strings.Contains(got, "staple") || !strings.Contains(got, "make test") {
		t.Errorf("got %q", got)
	}
}

func TestEnding(t *testing.T) {
	for want, r := range map[string]*commonv1.CommandResult{
		"passed":              {Status: commonv1.CommandStatus_COMMAND_STATUS_PASSED},
		"was killed":          {Status: commonv1.CommandStatus_COMMAND_STATUS_KILLED},
		"timed out after 30s": {Status: commonv1.CommandStatus_COMMAND_STATUS_TIMED_OUT, Duration: durationpb.New(30 * time.Second)},
		"exited with 2":       {ExitCode: 2},
	} {
		if got := Ending(r); got != want || Passed(r) != (want == "passed") {
			t.Errorf("got %q and Passed = %v, want %q", got, Passed(r), want)
		}
	}
}
