package npmruntime

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/recoup/recoup/internal/base/atomicfile"
	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/model/apierr"
)

const (
	askTimeout    = 20 * time.Second
	askScriptName = "settings.js"
	askMarker     = "npm settings: "
	askScript     = `const e = process.env
console.log("` + askMarker + `" + JSON.stringify({
  cache: e.npm_config_cache,
  userconfig: e.npm_config_userconfig,
  globalconfig: e.npm_config_globalconfig,
  version: e.npm_config_npm_version,
}))
`
)

// project is where npm runs. Being an empty project, it keeps npm from the
// settings of the task's repository, and from those of any project above it.
func (r *Runtimes) project() string { return filepath.Join(r.dir, "project") }

func (r *Runtimes) makeProject() error {
	err := os.MkdirAll(r.project(), 0o700)
	for name, want := range map[string]string{"package.json": "{}\n", askScriptName: askScript} {
		if have, _ := os.ReadFile(filepath.Join(r.project(), name)); string(have) != want {
			err = errors.Join(err, atomicfile.Write(filepath.Join(r.project(), name), []byte(want)))
		}
	}
	return err
}

// npx runs npx and returns its output.
func (r *Runtimes) npx(ctx context.Context, env environ.Env, timeout time.Duration, args ...string) (string, error) {
	if err := r.makeProject(); err != nil {
		return "", err
	}
	if _, err := env.LookPath("node", r.project()); err != nil {
		return "", errNoNode("node")
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	stdout, stderr := clip.NewBuffer(0, 16<<10), clip.NewBuffer(16<<10, 48<<10)
	state, err := r.procs.Run(limited, proc.Spec{Argv: append([]string{"npx"}, args...), Dir: r.project(), Env: forNPM(env), Stdout: stdout, Stderr: stderr})
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return "", errNoNode("npx")
	case ctx.Err() != nil:
		return "", ctx.Err()
	case limited.Err() != nil:
		return "", &failure{cause: installFailed, output: fmt.Appendf(stderr.Bytes(), "\nnpx was stopped after %v", timeout)}
	case err != nil:
		return "", err
	case !state.Success() || cutShort.Match(stderr.Bytes()):
		return "", readNPMError(stderr.Bytes())
	}
	return string(stdout.Bytes()), nil
}

func errNoNode(program string) error {
	return apierr.Fault(apierr.ToolMissing, nil, "%s is not on PATH, and this agent is an npm package; install Node.js and try again", program)
}

// forNPM returns the variables that npm is run with.
func forNPM(env environ.Env) environ.Env {
	// A caller that was itself started by npm has these, and they are about that npm and its project.
	for _, key := range []string{"local_prefix", "package", "call", "workspace", "include_workspace_root", "npm_version"} {
		env = env.Without(configured(env, key)...)
	}
	// A user's own values for these would split, hide or move npm's errors.
	for _, setting := range []string{"color=false", "loglevel=warn", "json=false", "heading=npm", "update_notifier=false"} {
		key, _, _ := strings.Cut(setting, "=")
		env = env.Without(configured(env, key)...).With("npm_config_" + setting)
	}
	return env
}

// configured returns the variables that set one of npm's keys. npm reads their
// names in any letter case.
func configured(env environ.Env, key string) (names []string) {
	for _, entry := range env {
		if name, _, _ := strings.Cut(entry, "="); strings.EqualFold(name, "npm_config_"+key) {
			names = append(names, name)
		}
	}
	return names
}
