package scratch

import (
	"maps"
	"os"
	"time"

	"github.com/recoup/recoup/services/executor/internal/tree"
)

// distrustRecent drops the stamps from the present tick of the file system's
// clock, since a write within the same tick would leave them as they are. It
// reads that clock by touching dir.
func (c *copier) distrustRecent(dir string) error {
	if err := os.Chtimes(dir, time.Time{}, time.Now()); err != nil {
		return err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	now := tree.StampOf(info).Changed
	c.manifest.ended = time.Unix(0, now)
	for p, made := range c.base.Paths {
		if made.Stamp.Changed >= now {
			made.Stamp = tree.Stamp{}
			c.base.Paths[p] = made
		}
	}
	maps.DeleteFunc(c.manifest.origins, func(stamp tree.Stamp, _ origin) bool { return stamp.Changed >= now })
	return nil
}
