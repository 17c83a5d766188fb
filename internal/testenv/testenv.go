// Package testenv gives tests real programs and repositories to work with.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/recoup/recoup/internal/base/environ"
)

// Need returns a program's path, or skips the test by its name. With
// RECOUP_TEST_NO_SKIP set, as in CI, a missing program fails the test.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		Missing(t, program)
	}
	return path
}

// Missing skips or fails a test that cannot run without something.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("RECOUP_TEST_NO_SKIP") != "" {
		t.Fatalf("this test needs %s", what)
	}
	t.Skipf("this test needs %s", what)
}

// Env returns variables under which the developer's git settings play no part.
func Env() environ.Env {
	// Tests stay on loopback, and Node.js takes more than twice as long to start if it has certificates to read.
	return environ.Own().Without("NODE_EXTRA_CA_CERTS").With(
		"GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=Test", "GIT_AUTHOR_EMAIL=test@example.com",
		"GIT_COMMITTER_NAME=Test", "GIT_COMMITTER_EMAIL=test@example.com",
	)
}

// Dir returns a temporary directory by its canonical path.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// Sh runs a script in dir, and returns its trimmed output.
func Sh(t testing.TB, dir, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, Env()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// Repo returns a repository on the branch main, whose one commit holds what
// the script made.
func Repo(t testing.TB, script string) string {
	t.Helper()
	Need(t, "git")
	dir := Dir(t)
	Sh(t, dir, "git init -q -b main project")
	dir = filepath.Join(dir, "project")
	Sh(t, dir, script+"\ngit add -A; git commit -q --allow-empty -m first")
	return dir
}

// Eventually waits until the condition holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	if !ComesToHold(holds) {
		t.Fatalf("gave up waiting until %s", what)
	}
}

// ComesToHold reports whether the condition holds within a minute.
func ComesToHold(holds func() bool) bool {
	const shortestPause, longestPause = 10 * time.Millisecond, 250 * time.Millisecond
	deadline := time.Now().Add(time.Minute)
	for {
		began := time.Now()
		if holds() {
			return true
		}
		if time.Now().After(deadline) {
			return false
		}
		// A check that starts programs would else take the processor from what it waits for.
		time.Sleep(min(max(2*time.Since(began), shortestPause), longestPause))
	}
}

// Must returns a call's value, and ends the test if the call failed: Must(f())(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}
