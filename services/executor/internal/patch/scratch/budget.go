package scratch

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/recoup/recoup/services/executor/internal/gitstate"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// overBudget returns the largest ignored paths, as many as must stay behind for
// the rest to fit. Each goes whole or not at all: half a node_modules fails in
// stranger ways than none.
func overBudget(ctx context.Context, state *gitstate.State, budget int64) ([]string, error) {
	type sized struct {
		path string
		size int64
	}
	var ignored []sized
	for _, p := range slices.Sorted(maps.Keys(state.Ignored)) {
		ignored = append(ignored, sized{path: p})
	}
	excluded := map[string]bool{}
	for p := range state.Excluded {
		excluded[filepath.Join(state.Root, p)] = true
	}
	err := tree.Parallel(ctx, len(ignored), func(i int) (err error) {
		if !state.Excluded.Covers(ignored[i].path) {
			ignored[i].size, err = sizeOf(ctx, filepath.Join(state.Root, ignored[i].path), excluded, budget)
		}
		return err
	})
	slices.SortStableFunc(ignored, func(a, b sized) int { return cmp.Compare(a.size, b.size) })
	var over []string
	for _, item := range ignored {
		if budget -= item.size; budget < 0 {
			over = append(over, item.path)
		}
	}
	return over, err
}

// sizeOf adds up the files at or below top, until they come to more than limit.
func sizeOf(ctx context.Context, top string, excluded map[string]bool, limit int64) (size int64, err error) {
	err = filepath.WalkDir(top, func(p string, entry fs.DirEntry, err error) error {
		switch {
		case size > limit:
			return filepath.SkipAll
		case err != nil:
			return nil // What cannot be read is not copied either.
		case excluded[p]:
			return filepath.SkipDir
		case entry.Type().IsRegular():
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return ctx.Err()
	})
	return size, err
}
