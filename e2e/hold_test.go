package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
)

// hold keeps an agent, a gate or a hook waiting for as long as a file exists.
type hold struct {
	t    testing.TB
	path string
}

// newHold makes the file in dir. What waits is let go when dir is removed, if not before.
func newHold(t testing.TB, dir string) hold {
	file := testenv.Must(os.CreateTemp(dir, "hold-"))(t)
	file.Close()
	return hold{t: t, path: file.Name()}
}

// command is the shell command that waits.
func (h hold) command() string {
	return fmt.Sprintf("test ! -e %[1]s || : >%[1]s.reached; while test -e %[1]s; do sleep 0.05; done", h.path)
}

// inHook makes a git hook wait.
func (h hold) inHook(gitDir, name string) {
	writeHook(h.t, gitDir, name, h.command())
}

// await returns once something waits.
func (h hold) await() {
	h.t.Helper()
	testenv.Eventually(h.t, "the work is held", func() bool { return exists(h.path + ".reached") })
}

func (h hold) release() {
	testenv.Must(0, os.Remove(h.path))(h.t)
}

func writeHook(t testing.TB, gitDir, name, script string) {
	hooks := filepath.Join(gitDir, "hooks")
	testenv.Must(0, os.MkdirAll(hooks, 0o755))(t)
	testenv.Must(0, os.WriteFile(filepath.Join(hooks, name), []byte("#!/bin/sh\n"+script+"\n"), 0o755))(t)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
