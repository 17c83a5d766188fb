package npmruntime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/failpoint"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/base/rmtree"
	"github.com/recoup/recoup/internal/model/agents"
	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// lockTimeout lets launches that crashed on the same tree get out of the way.
const lockTimeout = 3 * time.Second

// Repair removes a package's tree from npm's cache, and reports whether there was
// one. Its errors may go to another machine, so they hold no path and none of npm's output.
func (r *Runtimes) Repair(ctx context.Context, env environ.Env, pkg agents.Package) (bool, error) {
	removed, err := r.repair(ctx, env, pkg)
	if f, failed := errors.AsType[*failure](err); failed {
		return false, apierr.Fault(verdicts[f.cause].category, nil, "npm's cache cannot be found or used (%s); run `recoup doctor` on that host", cmp.Or(f.code, enum.Name(f.cause)))
	} else if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return false, apierr.Fault(apierr.Generic, nil, "the tree could not be removed: %v; check who owns npm's cache", errno)
	}
	return removed, err
}

func (r *Runtimes) repair(ctx context.Context, env environ.Env, pkg agents.Package) (bool, error) {
	s, err := r.askSettings(ctx, env)
	if err != nil {
		return false, err
	}
	t := treeIn(s.Cache, pkg)
	t.finishRemovals(ctx)
	// This comes before the lock, which would write into a cache that is refused or empty.
	npx, err := t.openParent(env)
	if npx == nil {
		return false, err
	}
	npx.Close()
	patient, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	installing, err := t.lock(patient, installLock, exclusive)
	if errors.Is(err, context.DeadlineExceeded) {
		return false, t.refuse(apierr.TreeInUse, "Recoup is installing it", "try again when that has ended")
	} else if err != nil {
		return false, err
	}
	defer installing.Close()
	return t.remove(ctx, env)
}

// refusal is a repair that was not made.
type refusal struct {
	error
	why string
}

func (r *refusal) Unwrap() error { return r.error }

func (t tree) refuse(reason commonv1.ErrorReason, why, next string) error {
	return &refusal{apierr.New(reason, "the tree of %s was left alone, because %s; %s", t.pkg, why, next), why}
}

func reasonOf(err error) string {
	r, _ := errors.AsType[*refusal](err)
	return r.why
}

// openParent returns the cache's _npx, or nil if the tree is not there. What is
// done through it stays inside that directory, whatever is swapped meanwhile.
func (t tree) openParent(env environ.Env) (*os.Root, error) {
	if isBroad(t.cache, env) {
		return nil, t.refuse(apierr.UnsafeCache, "npm's cache is set to a home or system directory", "give npm a cache directory of its own")
	}
	path := filepath.Dir(t.dir)
	seen, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	npx, err := os.OpenRoot(path)
	if err == nil {
		var opened, entry fs.FileInfo
		opened, err = npx.Stat(".")
		if err == nil && os.SameFile(seen, opened) {
			if entry, err = npx.Lstat(t.key); err == nil && (entry.IsDir() || entry.Mode().IsRegular()) {
				return npx, nil
			}
		}
		npx.Close()
	}
	switch {
	case err == nil || !seen.IsDir():
		return nil, t.refuse(apierr.UnsafeCache, "it, or _npx in npm's cache, is a link", "remove the link yourself")
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	}
	return nil, err
}

// isBroad reports whether a directory cannot be npm's alone.
func isBroad(cache string, env environ.Env) bool {
	holds := func(dir string) bool {
		canonical, err := paths.Canonical(dir)
		return dir != "" && err == nil && paths.Within(cache, canonical)
	}
	return filepath.Dir(cache) == cache ||
		slices.ContainsFunc([]string{env.Get("HOME"), env.Get("USERPROFILE"), os.TempDir(), "/tmp", "/var/tmp", "/usr/local", "/etc", "/home", "/opt"}, holds)
}

// remove needs the install lock.
func (t tree) remove(ctx context.Context, env environ.Env) (bool, error) {
	npx, err := t.openParent(env)
	if npx == nil {
		return false, err
	}
	defer npx.Close()
	patient, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	alone, err := t.lock(patient, useLock, exclusive)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return false, t.refuse(apierr.TreeInUse, "an agent that Recoup started runs from it", "stop its task or close its editor, and try again")
	} else if err != nil {
		return false, err
	}
	defer alone.Close()
	if age, locked := t.npmLockAge(); locked && age < npmLockLife {
		return false, t.refuse(apierr.TreeInUse, "npm is installing it", "try again when that has ended")
	}
	if pid := t.findUser(); pid != 0 {
		return false, t.refuse(apierr.TreeInUse, fmt.Sprintf("process %d is using it", pid), "end that, and try again")
	}

	// After the rename nobody can meet half a tree, even if this process dies.
	defer failpoint.Around("remove tree")()
	if err := npx.Rename(t.key, t.removing()+ids.New()); err != nil {
		return false, err
	}
	failpoint.At("amid remove tree")
	return true, t.sweep(ctx, npx)
}

// removing begins the name of a tree that is on its way out.
func (t tree) removing() string { return ".removing-" + t.key + "-" }

// finishRemovals clears away what a killed repair left. That can be hundreds of megabytes.
func (t tree) finishRemovals(ctx context.Context) {
	path := filepath.Dir(t.dir)
	if info, err := os.Lstat(path); err != nil || !info.IsDir() {
		return
	}
	if npx, err := os.OpenRoot(path); err == nil {
		defer npx.Close()
		_ = t.sweep(ctx, npx) // It is in nobody's way.
	}
}

func (t tree) sweep(ctx context.Context, npx *os.Root) error {
	entries, err := fs.ReadDir(npx.FS(), ".")
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), t.removing()) {
			err = cmp.Or(err, rmtree.In(ctx, npx, entry.Name()))
		}
	}
	return err
}
