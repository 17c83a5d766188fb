//go:build unix

package proc

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/testenv"
)

func TestAReaderThatIsLateGetsAllTheOutput(t *testing.T) {
	for name, hasSurvivor := range map[string]bool{"the pipe is closed": false, "a survivor keeps it open": true} {
		t.Run(name, func(t *testing.T) {
			r, w, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			out := &outputPipe{file: r}
			defer out.Close()
			defer w.Close()
			want := strings.Repeat("changed\n", 1000)
			testenv.Must(w.WriteString(want))(t)
			if !hasSurvivor {
				w.Close()
			}
			out.childExited()
			if got, err := io.ReadAll(out); string(got) != want || err != nil {
				t.Errorf("it got %d of %d bytes, and %v", len(got), len(want), err)
			}
		})
	}
}

func TestAHelperThatIsKeptDoesNotHoldUpTheOutput(t *testing.T) {
	for name, helper := range map[string]string{"silent": "tail -f /dev/null", "never silent": "yes"} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			procs := NewSupervisor(dir)
			defer NewSupervisor(dir) // It ends the helpers.
			spec := Spec{Argv: Shell("echo own; " + helper + " &"), Env: environ.Own(), KeepHelpers: true}

			p, stdin, stdout, err := procs.StartPiped(t.Context(), spec)
			if err != nil {
				t.Fatal(err)
			}
			defer stdin.Close()
			defer stdout.Close()
			<-p.Done()
			if piped := testenv.Must(io.ReadAll(stdout))(t); !bytes.HasPrefix(piped, []byte("own\n")) {
				t.Errorf("the pipe gave %.20q", piped)
			}

			var copied bytes.Buffer
			spec.Stdout = &copied
			testenv.Must(procs.Run(t.Context(), spec))(t)
			if !strings.HasPrefix(copied.String(), "own\n") {
				t.Errorf("the copy has %.20q", &copied)
			}
		})
	}
}

func TestAHelperThatIsKeptMayStillPrint(t *testing.T) {
	dir := t.TempDir()
	procs := NewSupervisor(dir)
	defer NewSupervisor(dir) // It ends the helper.
	// It prints more than a pipe holds, and only once Run has returned.
	const helper = "(until test -e go; do sleep 0.01; done; head -c 1000000 /dev/zero && touch finished) &"
	testenv.Must(procs.Run(t.Context(), Spec{Argv: Shell(helper), Dir: dir, Env: environ.Own(), Stdout: io.Discard, KeepHelpers: true}))(t)
	testenv.Must(0, os.WriteFile(filepath.Join(dir, "go"), nil, 0o600))(t)
	testenv.Eventually(t, "the helper has finished", func() bool {
		_, err := os.Stat(filepath.Join(dir, "finished"))
		return err == nil
	})
}
