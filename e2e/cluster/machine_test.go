//go:build linux

// Package cluster tests deploy/ against real Kubernetes programs.
package cluster

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/testenv"
)

const patience = 3 * time.Minute

// machine runs programs in one directory. $TOP is the repository.
type machine struct {
	t   *testing.T
	dir string
	env environ.Env
}

func newMachine(t *testing.T, dir string) *machine {
	top := testenv.Must(filepath.Abs("../.."))(t)
	// go test caches a result by the files that the test touched.
	testenv.Must(0, filepath.WalkDir(top+"/deploy", func(path string, _ fs.DirEntry, _ error) error {
		_, err := os.Stat(path)
		return err
	}))(t)
	env := slices.DeleteFunc(testenv.Env(), func(entry string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		return strings.HasSuffix(name, "_PROXY") || slices.ContainsFunc([]string{"RECOUP_", "OTEL_", "XDG_", "DOCKER_", "KUBE"}, func(prefix string) bool {
			return strings.HasPrefix(name, prefix)
		})
	})
	return &machine{t: t, dir: dir, env: env.With("TOP="+top, "HOME="+dir, "KUBECONFIG="+dir+"/kubeconfig")}
}

// try runs a script with arguments, and returns its standard output.
func (m *machine) try(script string, args ...string) (string, error) {
	// Not the test's context, which has ended when a clean-up gathers logs.
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, "sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = m.dir, m.env, &stderr, time.Second
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %q: %w\n%s%s", script, args, err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), err
}

func (m *machine) sh(script string, args ...string) string {
	m.t.Helper()
	return testenv.Must(m.try(script, args...))(m.t)
}

// until repeats a script until it succeeds.
func (m *machine) until(script string, args ...string) string {
	m.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(200 * time.Millisecond) {
		out, err := m.try(script, args...)
		if err == nil {
			return out
		}
		if time.Now().After(deadline) {
			m.t.Fatalf("gave up waiting for %v", err)
		}
	}
}

func (m *machine) write(name, text string) {
	m.t.Helper()
	path := filepath.Join(m.dir, name)
	testenv.Must(0, os.MkdirAll(filepath.Dir(path), 0o755))(m.t)
	testenv.Must(0, os.WriteFile(path, []byte(text), 0o644))(m.t)
}

// daemon starts a command line that ends with the test, or with its process. Its
// output goes to NAME.log.
func (m *machine) daemon(name, line string) {
	m.t.Helper()
	cmd := exec.Command("sh", "-c", fmt.Sprintf("exec %s >%s.log 2>&1", line, name))
	cmd.Dir, cmd.Env, cmd.SysProcAttr = m.dir, m.env, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	testenv.Must(0, cmd.Start())(m.t)
	m.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		if _ = cmd.Wait(); m.t.Failed() {
			end, _ := m.try(`tail -n 4 "$1.log" | cut -c -300`, name)
			m.t.Logf("%s:\n%s", name, end)
		}
	})
}
