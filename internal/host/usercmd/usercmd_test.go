//go:build unix

package usercmd

import (
	"context"
	"errors"
	"os/exec"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/host/operation/operationtest"
	"github.com/recoup/recoup/internal/testenv"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

func run(ctx context.Context, t *testing.T, command *commonv1.Command) (result Result, shown string, err error) {
	env := testenv.Env().With("API_TOKEN=hunter2-hunter2")
	shown, err = operationtest.Run(t, env, func(_ context.Context, op *operation.Op) (err error) {
		result, err = Run(ctx, proc.Standalone(), op, Spec{Command: command, Dir: t.TempDir(), Env: op.Env})
		return err
	})
	return result, shown, err
}

func TestEndings(t *testing.T) {
	for _, test := range []struct {
		line            string
		timeout         time.Duration
		status, failure string
	}{
		{line: "true", status: "passed"},
		{line: "exit 3", status: "failed", failure: "exit status 3"},
		{line: "kill -9 $$", status: "killed", failure: "signal: killed"},
		{line: "exit 137", status: "killed", failure: "exit status 137"},
		{line: "sleep 60", timeout: 20 * time.Millisecond, status: "timed_out", failure: "it took longer than 20ms"},
		{line: "true", timeout: time.Nanosecond, status: "timed_out", failure: "it took longer than 1ns"},
	} {
		result, _, err := run(t.Context(), t, &commonv1.Command{Line: test.line, Timeout: durationpb.New(test.timeout)})
		if err != nil {
			t.Fatalf("%s: %v", test.line, err)
		}
		var failure string
		if err := result.Failure(); err != nil {
			failure = err.Error()
		}
		if status := enum.Name(result.Proto().GetStatus()); status != test.status || failure != test.failure {
			t.Errorf("%s: got %s, %q; want %s, %q", test.line, status, failure, test.status, test.failure)
		}
	}
}

func TestWhatDidNotRunHasNoResult(t *testing.T) {
	_, _, err := run(t.Context(), t, &commonv1.Command{Argv: []string{"no-such-program"}})
	if !errors.Is(err, exec.ErrNotFound) {
		t.Errorf("a missing program gave %v", err)
	}
	// The caller's own deadline must not pass for the command's timeout.
	expired, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	if _, _, err := run(expired, t, &commonv1.Command{Line: "true"}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a caller that had given up got %v", err)
	}
}

func TestOutputIsRedactedAndBounded(t *testing.T) {
	const line = `DB_PASSWORD=swordfish-swordfish; echo first $API_TOKEN; seq 30000; printf "last $DB_PASSWORD." >&2`
	result, shown, err := run(t.Context(), t, &commonv1.Command{Line: line})
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{"kept": string(result.Output), "shown": shown} {
		if !strings.HasPrefix(text, "first ") || !strings.Contains(text, "30000\nlast ") {
			t.Errorf("the %s output lacks its start or its end", name)
		}
		if strings.Contains(text, "hunter2") || strings.Contains(text, "swordfish") {
			t.Errorf("the %s output has a secret", name)
		}
	}
	if len(result.Output) > headBytes+tailBytes+100 {
		t.Errorf("%d bytes were kept", len(result.Output))
	}
}
