package npmruntime

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/recoup/recoup/internal/base/rmtree"
	"github.com/recoup/recoup/internal/model/agents"
)

// privateLife is how long a private cache outlasts its last start.
const privateLife = 7 * 24 * time.Hour

// privateTree is for a package whose shared tree is damaged and may not be removed.
func (r *Runtimes) privateTree(pkg agents.Package) tree {
	return treeIn(filepath.Join(r.dir, "private", treeIn("", pkg).key), pkg)
}

// collect empties the private caches that have gone unused. What it cannot do
// is left for the next start.
func (r *Runtimes) collect(ctx context.Context, now time.Time) {
	caches, _ := os.ReadDir(filepath.Join(r.dir, "private"))
	for _, cache := range caches {
		t := tree{cache: filepath.Join(r.dir, "private", cache.Name()), key: cache.Name()}
		t.dir = filepath.Join(t.cache, "_npx", t.key)
		if used, err := os.Stat(t.lockPath(useLock)); err != nil || now.Sub(used.ModTime()) < privateLife {
			continue
		}
		patient, cancel := context.WithTimeout(ctx, lockTimeout)
		if installing, err := t.lock(patient, installLock, exclusive); err == nil {
			// The locks stay: one that was removed could be held twice.
			if _, err := t.remove(ctx, nil); err == nil {
				_ = rmtree.Remove(ctx, filepath.Join(t.cache, "_cacache"))
			}
			installing.Close()
		}
		cancel()
	}
}
