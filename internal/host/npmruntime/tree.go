package npmruntime

import (
	"context"
	"crypto/sha512"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/recoup/recoup/internal/base/atomicfile"
	"github.com/recoup/recoup/internal/base/retry"
	"github.com/recoup/recoup/internal/model/agents"
)

const formatVersion = 1

// tree is where npx installs one package.
type tree struct {
	pkg        agents.Package
	cache, key string
	dir        string
}

func treeIn(cache string, pkg agents.Package) tree {
	// npx names a tree for the spec as it was typed.
	key := fmt.Sprintf("%.8x", sha512.Sum512([]byte(pkg.String())))
	return tree{pkg: pkg, cache: cache, key: key, dir: filepath.Join(cache, "_npx", key)}
}

func (t tree) binDir() string { return filepath.Join(t.dir, "node_modules", ".bin") }

func (t tree) exists() bool {
	_, err := os.Lstat(t.dir)
	return err == nil
}

// installation records that npm has vouched for a tree under one set of settings.
type installation struct {
	// ID tells this install from a later one in the same place.
	ID  string `json:"id"`
	Bin string `json:"bin"`
	// ScriptRan is set if Recoup made the tree, under settings that let the
	// package's install script run. Nothing in a tree that npx made says so.
	ScriptRan bool `json:"script_ran,omitempty"`
}

// marker is inside the tree, so whoever removes the tree removes it too.
func (t tree) marker(s settings) string { return filepath.Join(t.dir, ".recoup-"+s.Digest+".json") }

// A lockName is one of a tree's two locks. They live with the cache, so that
// every Recoup that shares the cache shares them.
type lockName string

const (
	// installLock is held to install or repair.
	installLock lockName = ".install"
	// useLock is shared by the agents that run from the tree, and held alone to remove it.
	useLock lockName = ".use"
)

type lockMode func(*flock.Flock, context.Context, time.Duration) (bool, error)

var (
	exclusive lockMode = (*flock.Flock).TryLockContext
	shared    lockMode = (*flock.Flock).TryRLockContext
)

func (t tree) lockPath(name lockName) string {
	return filepath.Join(t.cache, "_recoup", t.key+string(name))
}

func (t tree) lock(ctx context.Context, name lockName, mode lockMode) (*flock.Flock, error) {
	return lockFile(ctx, t.lockPath(name), mode)
}

func lockFile(ctx context.Context, path string, mode lockMode) (*flock.Flock, error) {
	lock := flock.New(path, flock.SetPermissions(0o644))
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		_, err = mode(lock, ctx, 20*time.Millisecond)
	}
	if err != nil && !errors.Is(err, ctx.Err()) {
		return nil, diskFailure(err)
	}
	return lock, err
}

// lockedInstall is an installed tree that cannot be repaired away.
type lockedInstall struct {
	installation
	release func()
}

// hold returns nil for a tree that npm has not vouched for under these settings.
func (t tree) hold(ctx context.Context, s settings) (*lockedInstall, error) {
	lock, err := t.lock(ctx, useLock, shared)
	if err != nil {
		return nil, err
	}
	installed, err := atomicfile.Load[installation](t.marker(s), formatVersion)
	if err != nil {
		return nil, lock.Close()
	}
	// The time says when a private cache was last used.
	_ = os.Chtimes(lock.Path(), time.Time{}, time.Now())
	return &lockedInstall{installed, func() { lock.Close() }}, nil
}

// npmLockAge returns how long ago npm 11 last touched the lock that it holds
// during an install, which it does every second.
func (t tree) npmLockAge() (age time.Duration, locked bool) {
	info, err := os.Lstat(filepath.Join(t.dir, "concurrency.lock"))
	if err != nil {
		return 0, false
	}
	return time.Since(info.ModTime()).Abs(), true
}

const npmLockLife = 5 * time.Second

var (
	errInstalling = errors.New("npm is installing")
	npmLockPauses = retry.Pauses{First: 100 * time.Millisecond, Longest: 100 * time.Millisecond}
)

// npmLockIsDead waits out an install that is not Recoup's, and reports whether it died.
func (t tree) npmLockIsDead(ctx context.Context) bool {
	var locked bool
	err := npmLockPauses.Do(ctx, func() error {
		var age time.Duration
		age, locked = t.npmLockAge()
		if locked && age <= npmLockLife {
			return errInstalling
		}
		return nil
	})
	return err == nil && locked
}
