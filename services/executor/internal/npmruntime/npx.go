package npmruntime

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/recoup/recoup/internal/apierr"
	"github.com/recoup/recoup/internal/atomicfile"
	"github.com/recoup/recoup/internal/clip"
	"github.com/recoup/recoup/internal/environ"
	"github.com/recoup/recoup/internal/proc"
)

// npx runs npx and returns its output. purpose completes "npm could not".
func (i *Installer) npx(ctx context.Context, env environ.Env, timeout time.Duration, purpose string, args ...string) (string, error) {
	// An empty project keeps npm from the settings of the task's repository, and
	// from those of any project above this directory.
	project := filepath.Join(i.dir, "package.json")
	if _, err := os.Stat(project); err != nil {
		if err := errors.Join(os.MkdirAll(i.dir, 0o700), atomicfile.Write(project, []byte("{}\n"))); err != nil {
			return "", err
		}
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	stdout, stderr := clip.NewBuffer(0, 16<<10), clip.NewBuffer(16<<10, 48<<10)
	state, err := i.procs.Run(limited, proc.Spec{
		Argv: append([]string{"npx"}, args...), Dir: i.dir, Stdout: stdout, Stderr: stderr,
		// A user's own values for these would split, hide or move npm's errors.
		Env: withConfig(env, "color=false", "loglevel=error", "json=false", "update_notifier=false"),
	})
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return "", apierr.Fault(apierr.ToolMissing, nil, "npx is not on PATH, and this agent is an npm package; install Node.js and try again")
	case ctx.Err() != nil:
		return "", ctx.Err()
	case limited.Err() != nil:
		return "", apierr.Fault(apierr.NPMResolution, stderr.Bytes(), "npm could not %s in %v; check the network and npm's registry setting", purpose, timeout)
	case err != nil:
		return "", err
	case !state.Success():
		return "", apierr.Fault(apierr.NPMResolution, stderr.Bytes(), "npm could not %s; its output says why", purpose)
	}
	return string(stdout.Bytes()), nil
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

func withConfig(env environ.Env, settings ...string) environ.Env {
	for _, setting := range settings {
		key, _, _ := strings.Cut(setting, "=")
		env = env.Without(configured(env, key)...).With("npm_config_" + setting)
	}
	return env
}

// findCache returns the absolute path of npm's cache. `npm config get cache`
// would be simpler, but fails for a path that holds a UUID.
func (i *Installer) findCache(ctx context.Context, env environ.Env) (string, error) {
	var cache string
	for _, name := range configured(env, "cache") {
		if value := env.Get(name); value != "" {
			cache = value
		}
	}
	if cache == "" {
		out, err := i.npx(ctx, env, time.Minute, "say where its cache is", "--offline", "--workspaces=false", "-c", "node -p process.env.npm_config_cache")
		if err != nil {
			return "", err
		}
		out = strings.TrimSpace(out)
		cache = out[strings.LastIndexByte(out, '\n')+1:]
	}
	if rest, ok := strings.CutPrefix(cache, "~/"); ok {
		cache = filepath.Join(env.Get("HOME"), rest)
	}
	if !filepath.IsAbs(cache) {
		cache = filepath.Join(i.dir, cache)
	}
	return cache, nil
}
