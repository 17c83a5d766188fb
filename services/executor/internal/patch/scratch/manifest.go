package scratch

import (
	"io/fs"
	"maps"
	"time"

	"github.com/recoup/recoup/services/executor/internal/store/blob"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// manifest says where the files of a copy came from. It is only ever in memory: after
// a power cut, a file that was never synced may have its stamp and not its bytes.
type manifest struct {
	liveRoot string
	// began is when the copying began, and ended is when it ended by the clock of the copy's file system.
	began, ended time.Time
	// origins are by the stamp that each file had in the new copy. A file
	// that has been touched since has another, and so is not found.
	origins map[tree.Stamp]origin
}

// origin is a live file as it was when it was copied.
type origin struct {
	stamp tree.Stamp
	// sum is zero for an ignored file, which is copied without being read.
	sum blob.Sum
}

// recordCopied notes the origin of a file that is the same as the live one.
func (c *copier) recordCopied(live fs.FileInfo, made copied) {
	if mayBeMapped(live.Size()) {
		return
	}
	c.recordOrigin(made.Stamp, origin{stamp: tree.StampOf(live).Settled(c.manifest.began), sum: made.Live.Sum})
}

// distrustMapped drops the origins that are among some live files.
func (m manifest) distrustMapped(inodes map[uint64]bool) {
	maps.DeleteFunc(m.origins, func(_ tree.Stamp, from origin) bool { return inodes[from.stamp.Inode] })
}

// mayBeMapped reports whether a file has whole pages, as the databases do that are written through a
// memory map. It covers what mappedInodes cannot see: another user's maps, and on tmpfs those made later.
func mayBeMapped(size int64) bool {
	const pageSize = 4 << 10
	return size > 0 && size%pageSize == 0
}

func (c *copier) recordOrigin(inCopy tree.Stamp, from origin) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if from.stamp != (tree.Stamp{}) && len(c.manifest.origins) < c.maxOrigins {
		c.manifest.origins[inCopy] = from
	}
}
