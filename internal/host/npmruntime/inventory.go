package npmruntime

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/recoup/recoup/internal/base/atomicfile"
)

// inventory has the size of each file in a tree that has started soundly. It
// settles what guesses cannot: whether anything has been lost since.
type inventory map[string]int64

func (t tree) inventoryPath() string { return filepath.Join(t.dir, ".recoup-inventory.json") }

// takeInventory does so once. Without one, damage is judged by the agent's output alone.
func (t tree) takeInventory() {
	if _, err := os.Stat(t.inventoryPath()); err == nil {
		return
	}
	sizes := inventory{}
	err := fs.WalkDir(os.DirFS(t.dir), "node_modules", func(path string, entry fs.DirEntry, err error) error {
		// Agents keep caches here, which come and go.
		if err == nil && entry.Name() == ".cache" {
			return fs.SkipDir
		}
		if info, statErr := os.Stat(filepath.Join(t.dir, path)); statErr == nil && info.Mode().IsRegular() && entry.Name() != ".package-lock.json" {
			sizes[path] = info.Size()
		}
		return err
	})
	if err == nil {
		_ = atomicfile.Save(t.inventoryPath(), formatVersion, sizes)
	}
}

// checkInventory returns the first file that has gone or shrunk, and whether there is an inventory.
func (t tree) checkInventory() (known bool, loss error) {
	sizes, err := atomicfile.Load[inventory](t.inventoryPath(), formatVersion)
	for _, path := range slices.Sorted(maps.Keys(sizes)) {
		if info, err := os.Stat(filepath.Join(t.dir, path)); err != nil || info.Size() < sizes[path] {
			return true, fmt.Errorf("%s is missing or cut short", path)
		}
	}
	return err == nil, nil
}
