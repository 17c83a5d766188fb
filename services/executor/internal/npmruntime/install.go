// Package npmruntime installs agents that come as npm packages. It lets npx
// fill its own cache, so the user's registry, credentials and policy apply,
// and then runs the package's bin directly: a child of npx would inherit its
// flags, and outlive a signal sent to it.
package npmruntime

import (
	"context"
	"crypto/sha512"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/recoup/recoup/internal/agents"
	"github.com/recoup/recoup/internal/apierr"
	"github.com/recoup/recoup/internal/environ"
	"github.com/recoup/recoup/internal/proc"
)

const (
	// Real agents are 100 to 450 MB, and take minutes on a slow line.
	installTimeout = 15 * time.Minute
	progressEvery  = 15 * time.Second
)

// Installer installs packages with the npx that a caller's PATH finds.
type Installer struct {
	dir   string
	procs *proc.Supervisor
}

// New returns an installer that runs npm in dir, which it owns.
func New(dir string, procs *proc.Supervisor) *Installer { return &Installer{dir: dir, procs: procs} }

// Notef tells the user something.
type Notef func(format string, args ...any)

// Install makes sure that a package's tree is in the npx cache, and returns the
// path of its program.
func (i *Installer) Install(ctx context.Context, env environ.Env, pkg agents.Package, notef Notef) (string, error) {
	cache, err := i.findCache(ctx, env)
	if err != nil {
		return "", err
	}
	// npx names a tree for the spec as it was typed.
	key := fmt.Sprintf("%.8x", sha512.Sum512([]byte(pkg.String())))
	tree := filepath.Join(cache, "_npx", key)
	if _, err := os.Stat(tree); err != nil {
		notef("Installing %s. The first time can take a few minutes.", pkg)
	}
	defer reportProgress(pkg, notef)()

	// Installs that run at once break the tree on npm 10. The lock lives with
	// the cache, so that every Recoup that shares the cache shares it.
	locks := filepath.Join(cache, "_recoup")
	if err := os.MkdirAll(locks, 0o755); err != nil {
		return "", apierr.Fault(apierr.NPMResolution, nil, "cannot write to npm's cache: %v", err)
	}
	lock := flock.New(filepath.Join(locks, key+".lock"))
	if _, err := lock.TryLockContext(ctx, 25*time.Millisecond); err != nil {
		return "", err
	}
	defer lock.Close()

	_, err = i.npx(ctx, env, installTimeout, "install "+pkg.String(),
		"--yes", "--prefer-offline", "--workspaces=false", "--global=false", "--dry-run=false", "--bin-links=true",
		"--cache="+cache, "--package="+pkg.String(), "-c", "exit 0")
	if err != nil {
		return "", err
	}
	return findBin(tree, pkg)
}

func reportProgress(pkg agents.Package, notef Notef) (stop func()) {
	done := make(chan struct{})
	go func() {
		for began := time.Now(); ; {
			select {
			case <-time.After(progressEvery):
				notef("Still installing %s (%v).", pkg, time.Since(began).Round(time.Second))
			case <-done:
				return
			}
		}
	}()
	return func() { close(done) }
}

// findBin chooses the program that npx would: the only one, or else the one
// named like the package.
func findBin(tree string, pkg agents.Package) (string, error) {
	modules := filepath.Join(tree, "node_modules")
	var manifest struct {
		Bin json.RawMessage `json:"bin"`
	}
	data, err := os.ReadFile(filepath.Join(modules, pkg.Name, "package.json"))
	if err = errors.Join(err, json.Unmarshal(data, &manifest)); err != nil {
		return "", apierr.Fault(apierr.RuntimeStartup, []byte(err.Error()), "the installed copy of %s is damaged; remove %s and try again", pkg, tree)
	}
	name := path.Base(pkg.Name)
	var only string
	var bins map[string]string
	if json.Unmarshal(manifest.Bin, &bins) != nil && json.Unmarshal(manifest.Bin, &only) == nil {
		bins = map[string]string{name: only}
	}
	if targets := slices.Compact(slices.Sorted(maps.Values(bins))); len(targets) == 1 {
		name = slices.Min(slices.Collect(maps.Keys(bins)))
	} else if bins[name] == "" {
		return "", apierr.Fault(apierr.RuntimeStartup, nil, "%s has no one program to run; install it yourself and name the program with cmd:", pkg)
	}
	return filepath.Join(modules, ".bin", path.Base(name)), nil
}
