package scratch

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/recoup/recoup/internal/base/failpoint"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/base/rmtree"
	"github.com/recoup/recoup/internal/server/diskspace"
	"github.com/recoup/recoup/services/executor/internal/store/trash"
)

// maxCloseWait is how long the removal of the kept copies may hold up a stop.
const maxCloseWait = 2 * time.Second

// KeepLimits bound the used copies that are kept.
type KeepLimits struct {
	Copies int
	Age    time.Duration
	// Files is how many files of one copy are remembered.
	Files int
	// FreeBytes is the room that the disk must have for a copy to be kept.
	FreeBytes uint64
}

// keeper holds the last used copy of each tree for a while. They belong to this
// process alone, so the next one throws away any that it finds.
type keeper struct {
	dir    string
	bin    *trash.Bin
	limits KeepLimits

	mu sync.Mutex
	// inUse are by the id of their copy.
	inUse map[string]manifest
	// kept has the oldest first.
	kept []*keptCopy
}

type keptCopy struct {
	usedCopy
	expiry *time.Timer
}

func openKeeper(dir string, bin *trash.Bin, limits KeepLimits) (*keeper, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	left, err := os.ReadDir(dir)
	for _, entry := range left {
		err = errors.Join(err, bin.Discard(filepath.Join(dir, entry.Name())))
	}
	return &keeper{dir: dir, bin: bin, limits: limits, inUse: map[string]manifest{}}, err
}

// remember takes the manifest of a new copy, without which it cannot be kept.
func (k *keeper) remember(id string, m manifest) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.inUse[id] = m
}

// forget sees to it that a copy will not be kept.
func (k *keeper) forget(id string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.inUse, id)
}

// keepOrDiscard takes away the folder that holds a copy.
func (k *keeper) keepOrDiscard(id, home string) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	m := k.inUse[id]
	delete(k.inUse, id)
	// A conflict is fixed in a copy of a copy, which is of no more use once that has gone.
	k.discard(k.unlist(rootIn(home, m.liveRoot)))
	if len(m.origins) == 0 || diskspace.HasLessThan(k.dir, k.limits.FreeBytes) {
		return k.bin.Discard(home)
	}

	defer failpoint.Around("keep a used copy")()
	keptHome := filepath.Join(k.dir, ids.New())
	if err := os.Rename(home, keptHome); err != nil {
		// Keeping is optional. The trash forgives a copy that is gone, and reports any other fault.
		return k.bin.Discard(home)
	}
	k.discard(k.unlist(m.liveRoot))
	if len(k.kept) >= k.limits.Copies {
		k.discard(k.unlist(k.kept[0].liveRoot))
	}
	kept := &keptCopy{usedCopy: usedCopy{manifest: m, root: rootIn(keptHome, m.liveRoot)}}
	kept.expiry = time.AfterFunc(k.limits.Age, func() { k.expire(kept) })
	k.kept = append(k.kept, kept)
	return nil
}

func (k *keeper) expire(kept *keptCopy) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if slices.Contains(k.kept, kept) {
		k.discard(k.unlist(kept.liveRoot))
	}
}

// claim returns the used copy of a tree, or nil. The caller must discard it.
func (k *keeper) claim(liveRoot string) *usedCopy {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.unlist(liveRoot)
}

// unlist is claim, for a caller that holds the lock.
func (k *keeper) unlist(liveRoot string) *usedCopy {
	i := slices.IndexFunc(k.kept, func(kept *keptCopy) bool { return kept.liveRoot == liveRoot })
	if i < 0 {
		return nil
	}
	kept := k.kept[i]
	kept.expiry.Stop()
	k.kept = slices.Delete(k.kept, i, i+1)
	return &kept.usedCopy
}

// discard takes a copy that has been claimed, or nil. It only logs a failure, since the next start tries again.
func (k *keeper) discard(used *usedCopy) {
	if used == nil {
		return
	}
	if err := k.bin.Discard(filepath.Dir(used.root)); err != nil {
		slog.Warn("could not throw away a used scratch copy", "path", used.root, "error", err)
	}
}

// close removes the kept copies itself, since the trash stops with the process.
func (k *keeper) close() {
	ctx, cancel := context.WithTimeout(context.Background(), maxCloseWait)
	defer cancel()
	k.mu.Lock()
	defer k.mu.Unlock()
	clear(k.inUse)
	for _, kept := range k.kept {
		kept.expiry.Stop()
		_ = rmtree.Remove(ctx, filepath.Dir(kept.root)) // The next start removes what is left.
	}
	k.kept = nil
}
