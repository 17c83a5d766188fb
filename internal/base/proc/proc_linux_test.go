package proc

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/testenv"
)

func alive(pid string) bool {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func TestNothingOutlivesAProcess(t *testing.T) {
	// One child clears its variables, one leaves the group, and both hold the output open.
	const family = `trap '' TERM; env -i /bin/sleep 300 & echo $!; setsid sleep 300 & echo $!; `
	for name, c := range map[string]struct {
		then string
		end  func(dir string, cancel func())
	}{
		"it exits at once":          {"exit 0", func(string, func()) {}},
		"it ignores a cancellation": {"wait", func(_ string, cancel func()) { cancel() }},
		"its supervisor is gone":    {"wait", func(dir string, _ func()) { NewSupervisor(dir) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			dir, out := t.TempDir(), clip.NewBuffer(100, 0)
			p := testenv.Must(NewSupervisor(dir).Start(ctx, Spec{Argv: Shell(family + c.then), Env: environ.Own(), Stdout: out}))(t)
			pids := func() []string { return strings.Fields(string(out.Bytes())) }
			testenv.Eventually(t, "both children run", func() bool { return len(pids()) == 2 })
			c.end(dir, cancel)
			testenv.Must(p.Wait())(t)
			testenv.Eventually(t, "both are gone", func() bool { return !alive(pids()[0]) && !alive(pids()[1]) })
		})
	}
}

func TestProgramsAreFoundOnTheCallersPath(t *testing.T) {
	_, err := NewSupervisor(t.TempDir()).Run(t.Context(), Spec{Argv: []string{"sh"}, Env: environ.Env{"PATH=" + t.TempDir()}})
	if !errors.Is(err, exec.ErrNotFound) {
		t.Errorf("got %v, though only this process has sh on its PATH", err)
	}
}

func TestAProcessIsFoundAmidAnExec(t *testing.T) {
	tag := ids.New()
	const again = `exec sh -c "$0" "$0"`
	cmd := exec.CommandContext(t.Context(), "sh", "-c", again, again)
	cmd.Env = environ.Own().With(TagVariable + "=" + tag)
	testenv.Must(0, cmd.Start())(t)
	t.Cleanup(func() { _ = cmd.Wait() })
	for look := range 200 {
		if len(findTagged(tag)) != 1 {
			t.Fatalf("look %d missed it", look)
		}
	}
}

func TestASupervisorThatWasHeldUpStillFindsAndKills(t *testing.T) {
	tag, longAgo := ids.New(), time.Now().Add(-time.Hour)
	cmd := exec.CommandContext(t.Context(), "sleep", "300")
	cmd.Env = environ.Own().With(TagVariable + "=" + tag)
	testenv.Must(0, cmd.Start())(t)
	t.Cleanup(func() { _ = cmd.Wait() })
	pid := strconv.Itoa(cmd.Process.Pid)
	testenv.Eventually(t, "it runs", func() bool { return len(findTagged(tag)) == 1 })

	variables := bytes.NewBufferString("those of the process before")
	readVariables(variables, "/proc/"+pid, longAgo)
	if !hasTag(variables.Bytes(), tag) {
		t.Error("its variables were not read")
	}
	killTaggedSince(tag, longAgo)
	testenv.Eventually(t, "it is gone", func() bool { return !alive(pid) })
}
