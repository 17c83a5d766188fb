package journal

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/recoup/recoup/internal/base/atomicfile"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// originalsOf has the nonce in it, since an id that was rolled back can be used again.
func (j *Journal) originalsOf(id string, r *record) string {
	return filepath.Join(j.originals, id+"-"+r.Nonce)
}

// keepOriginals writes out what the skipped paths were. Blobs expire, and these
// may be the only copies, so nothing ever removes them.
func (j *Journal) keepOriginals(id string, r *record) error {
	if len(r.Skipped) == 0 {
		return nil
	}
	dir := j.originalsOf(id, r)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	root, err := tree.Open(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	dirs := tree.Set{".": true, "..": true, "../..": true}
	for _, c := range r.Changes {
		if _, skipped := slices.BinarySearch(r.Skipped, c.Path); skipped && c.Before.IsLeaf() {
			if err := j.keep(root, c.Path, c.Before); err != nil {
				return err
			}
			dirs.AddParents(c.Path)
		}
	}
	for p := range dirs {
		err = errors.Join(err, atomicfile.SyncDir(filepath.Join(dir, p)))
	}
	return err
}

func (j *Journal) keep(root tree.Root, p string, e tree.Entry) error {
	if err := errors.Join(root.MkdirAll(path.Dir(p), 0o700), root.RemoveAll(p)); err != nil {
		return err
	}
	if e.Kind == tree.Link {
		return root.Symlink(e.Target, p)
	}
	f, err := root.OpenFile(p, os.O_WRONLY|os.O_CREATE|os.O_EXCL, e.Mode.Perm()|0o400)
	if err != nil {
		return err
	}
	return errors.Join(j.blobs.CopyTo(f, e.Sum), f.Sync(), f.Close())
}
