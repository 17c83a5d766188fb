package manifest

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/recoup/recoup/services/executor/internal/store/blob"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// Extract writes a tree into dir, an empty directory of Recoup's own, for git to read.
// Of each mode it keeps only what git knows: whether a file is executable.
func Extract(ctx context.Context, blobs *blob.Store, sum blob.Sum, dir string) error {
	all, err := Diff(blobs, blob.Sum{}, sum)
	if err != nil {
		return err
	}
	root, err := tree.Open(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, c := range all {
		if c.OfLeaf() {
			continue
		}
		if err := root.Mkdir(c.Path, 0o700); err != nil {
			return err
		}
	}
	leaves := slices.DeleteFunc(all, func(c tree.Change) bool { return !c.OfLeaf() })
	return tree.Parallel(ctx, len(leaves), func(i int) error {
		p, e := leaves[i].Path, leaves[i].After
		if e.Kind == tree.Link {
			return root.Symlink(e.Target, p)
		}
		f, err := root.OpenFile(p, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600|e.Mode&0o100)
		if err != nil {
			return err
		}
		return errors.Join(blobs.CopyTo(f, e.Sum), f.Close())
	})
}
