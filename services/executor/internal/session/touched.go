package session

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/recoup/recoup/services/executor/internal/layout"
)

// fileClock returns the time at which a file was just written. File systems stamp
// files by a coarser clock than time.Now, so only this can be compared with others.
// It is zero if the file cannot be read, and then every file counts as touched.
func fileClock(path string) time.Time {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// untouched reports whether nothing in a workspace is known to have changed since
// a time. It needs no record from before, so other turns pay nothing for it. A file
// that was deleted or renamed shows in its directory's time. If it cannot tell, it says no.
func untouched(ctx context.Context, workspace layout.Layout, since time.Time) bool {
	roots := []string{workspace.Directory}
	for _, source := range workspace.Sources {
		if source.Root != workspace.Directory {
			roots = append(roots, source.Root)
		}
	}
	for _, root := range roots {
		if touchedIn(ctx, root, since) {
			return false
		}
	}
	return true
}

func touchedIn(ctx context.Context, root string, since time.Time) bool {
	touched := false
	err := filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		// Git writes here also when it is only asked for the status.
		if entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		changed := changeTime(info)
		if changed.Nanosecond() == 0 {
			changed = changed.Add(2 * time.Second) // Some file systems round down by that much.
		}
		if !changed.Before(since) {
			touched = true
			return fs.SkipAll
		}
		return ctx.Err()
	})
	return touched || err != nil
}
