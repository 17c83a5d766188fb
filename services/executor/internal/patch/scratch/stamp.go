package scratch

import (
	"os"
	"time"

	"github.com/recoup/recoup/services/executor/internal/tree"
)

// distrustRecent drops the stamps from the present tick of the file system's
// clock, since a write within the same tick would leave them as they are. It
// reads that clock by touching dir.
func distrustRecent(paths map[string]copied, dir string) error {
	if err := os.Chtimes(dir, time.Time{}, time.Now()); err != nil {
		return err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	now := tree.StampOf(info).Changed
	for p, c := range paths {
		if c.Stamp.Changed >= now {
			c.Stamp = tree.Stamp{}
			paths[p] = c
		}
	}
	return nil
}
