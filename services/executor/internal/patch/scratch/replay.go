package scratch

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/recoup/recoup/services/executor/internal/tree"
)

// Replay makes a patch's changes in a copy that has just been created. A copy is
// expendable, so this needs none of the journal's care.
func (s *Store) Replay(id string, changes []tree.Change) error {
	base, err := s.baselines.Load(id)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(base.Move.To)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, c := range slices.Backward(changes) {
		if parent, err := root.Stat(path.Dir(c.Path)); err == nil && parent.IsDir() {
			_ = root.Chmod(path.Dir(c.Path), parent.Mode()|0o700) // If that mattered, the next call fails.
		}
		if c.Before.Kind == tree.Dir && c.After.Kind == tree.Dir {
			continue
		}
		// A directory stays for the ignored files in it, as it would in the live tree.
		if err := root.Remove(c.Path); err != nil && c.Before.IsLeaf() && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for _, c := range changes {
		switch c.After.Kind {
		case tree.Dir:
			err = root.MkdirAll(c.Path, c.After.Mode.Perm()|0o700)
		case tree.Link:
			err = root.Symlink(linkInCopy(base.Move, c.Path, c.After.Target), c.Path)
		case tree.File:
			var data []byte
			if data, err = s.blobs.Bytes(c.After.Sum); namesItsTree(base.Move.To, c.Path) {
				data = []byte(base.Move.Text(string(data)))
			}
			err = errors.Join(err, root.WriteFile(c.Path, data, 0o600), root.Chmod(c.Path, c.After.Mode))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
