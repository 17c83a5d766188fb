package scratch

import (
	"fmt"
	"io/fs"
	"maps"

	"github.com/recoup/recoup/services/executor/internal/gitstate"
	"github.com/recoup/recoup/services/executor/internal/repoint"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
	"github.com/recoup/recoup/services/executor/internal/store/gobstore"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// Format 1 had no Files, and still reads as it is.
const formatVersion = 2

// baseline is a copy as it was made. It is kept where the fixer does not work.
type baseline struct {
	// Move leads from the live tree to the copy.
	Move  repoint.Move
	Parts []gitstate.Part
	// Paths has all that was copied and is not ignored.
	Paths map[string]copied
	// Files is set only on disk, where it takes most files out of Paths.
	Files []storedFile
	// Unwatched was ignored or left out, and stays so whatever the fixer does.
	Unwatched tree.Set
	// Tracked has what git tracks but the live tree lacked, with its parents. No
	// rule makes it ignored.
	Tracked tree.Set
	// Loose is the git state's: the uncommitted work.
	Loose map[string]bool
	// StandIns are by the path of their link.
	StandIns map[string]standIn
}

// copied is one path of a baseline.
type copied struct {
	// Live is what the live tree had.
	Live tree.Entry
	// Repointed is what the copy was given instead, if anything.
	Repointed *tree.Entry
	Stamp     tree.Stamp
}

func (c copied) inCopy() tree.Entry {
	if c.Repointed != nil {
		return *c.Repointed
	}
	return c.Live
}

// storedFile is a file that was copied as it is. Gob takes several times as long over
// a map of nested structs, whose sums it handles one byte at a time.
type storedFile struct {
	Path    string
	Mode    fs.FileMode
	Size    int64
	Sum     []byte
	Inode   uint64
	Changed int64
}

// baselineStore keeps a baseline for each copy.
type baselineStore struct {
	records gobstore.Store[baseline]
}

func openBaselines(dir string) (baselineStore, error) {
	records, err := gobstore.Open[baseline](dir, formatVersion)
	return baselineStore{records: records.AlsoReading(1)}, err
}

func (s baselineStore) Save(id string, base *baseline) error {
	stored := *base
	stored.Paths = map[string]copied{}
	stored.Files = make([]storedFile, 0, len(base.Paths))
	for p, c := range base.Paths {
		if c.Live.Kind != tree.File || c.Repointed != nil {
			stored.Paths[p] = c
			continue
		}
		sum := c.Live.Sum
		stored.Files = append(stored.Files, storedFile{
			Path:    p,
			Mode:    c.Live.Mode,
			Size:    c.Live.Size,
			Sum:     sum[:],
			Inode:   c.Stamp.Inode,
			Changed: c.Stamp.Changed,
		})
	}
	return s.records.Save(id, &stored)
}

func (s baselineStore) Load(id string) (*baseline, error) {
	base, err := s.records.Load(id)
	if err != nil {
		return nil, err
	}
	paths := make(map[string]copied, len(base.Paths)+len(base.Files))
	maps.Copy(paths, base.Paths)
	for _, file := range base.Files {
		if len(file.Sum) != len(blob.Sum{}) {
			return nil, fmt.Errorf("the record of the scratch copy %s: %w", id, blob.ErrDamaged)
		}
		paths[file.Path] = copied{
			Live:  tree.Entry{Kind: tree.File, Mode: file.Mode, Size: file.Size, Sum: blob.Sum(file.Sum)},
			Stamp: tree.Stamp{Inode: file.Inode, Changed: file.Changed},
		}
	}
	base.Paths = paths
	base.Files = nil
	return base, nil
}

func (s baselineStore) Remove(id string) error { return s.records.Remove(id) }
