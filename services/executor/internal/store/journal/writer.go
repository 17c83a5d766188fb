package journal

import (
	"errors"
	"io/fs"
	"iter"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/recoup/recoup/internal/base/atomicfile"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// A path that keeps changing under a rollback is given up on after this many tries.
const maxTries = 3

// writer makes planned changes in one tree.
type writer struct {
	*Journal
	root   tree.Root
	record *record
	// staged has the temporary file for each path that is still to be replaced.
	staged  map[string]string
	touched tree.Set
}

func (j *Journal) newWriter(root tree.Root, r *record) *writer {
	return &writer{Journal: j, root: root, record: r, staged: map[string]string{}, touched: tree.Set{}}
}

// begun returns those of the changes that the writer has at least begun.
func (w *writer) begun(changes []tree.Change) []tree.Change {
	return slices.DeleteFunc(slices.Clone(changes), func(c tree.Change) bool { return !w.touched[c.Path] })
}

// converge makes what can be made of changes that may be half made already, and
// returns the paths that it left alone.
func (w *writer) converge(changes []tree.Change) (skipped []string, err error) {
	for try := 1; ; try++ {
		if err := w.removeStaged(); err != nil {
			return nil, err
		}
		p, err := newPlan(w.root, changes, true)
		if err != nil {
			return nil, err
		}
		if err := w.write(p.todo); !apierr.Is(err, apierr.Conflict) || try == maxTries {
			return p.conflicts, err
		}
	}
}

// write makes a plan's changes. All new bytes are on disk before the first path
// is replaced, so a full disk stops it while the tree is still as it was.
func (w *writer) write(todo []tree.Change) error {
	inwards, outwards := slices.All(todo), slices.Backward(todo)
	for _, phase := range []struct {
		order iter.Seq2[int, tree.Change]
		step  func(tree.Change) error
	}{
		{inwards, w.unlock},
		{inwards, w.stage},
		{outwards, w.clear},
		{inwards, w.place},
		{outwards, w.setDirMode},
	} {
		for _, c := range phase.order {
			if err := phase.step(c); err != nil {
				return err
			}
		}
	}
	return w.syncDirs(todo)
}

// unlock lets the owner work inside a read-only directory that is to change.
func (w *writer) unlock(c tree.Change) error {
	if c.Before.Kind != tree.Dir || c.Before == unlocked(c.Before) {
		return nil
	}
	return w.alter("unlock", c.Path, c.Before, func() error { return w.root.Chmod(c.Path, unlocked(c.Before).Mode) })
}

// clear removes what no rename will replace.
func (w *writer) clear(c tree.Change) error {
	if !needsClearing(c) {
		return nil
	}
	if c.Before.Kind == tree.Dir {
		c.Before = unlocked(c.Before)
	}
	return w.alter("remove", c.Path, c.Before, func() error { return w.root.Remove(c.Path) })
}

func needsClearing(c tree.Change) bool {
	return c.Before.Kind != tree.Absent && (c.After.Kind == tree.Absent || swapsDir(c))
}

func (w *writer) place(c tree.Change) error {
	if needsClearing(c) {
		c.Before = tree.Entry{}
	}
	switch {
	case c.After.IsLeaf():
		return w.alter("replace", c.Path, c.Before, func() error { return w.root.Rename(w.staged[c.Path], c.Path) })
	case c.After.Kind == tree.Dir && c.Before.Kind != tree.Dir:
		return w.alter("make", c.Path, c.Before, func() error {
			if err := w.root.Mkdir(c.Path, 0o700); err != nil {
				return err
			}
			return w.record.Owners[c.Path].give(w.root, c.Path)
		})
	}
	return nil
}

func (w *writer) setDirMode(c tree.Change) error {
	if c.After.Kind != tree.Dir {
		return nil
	}
	return w.do("set the mode of "+c.Path, func() error {
		w.touched[c.Path] = true
		return w.root.Chmod(c.Path, c.After.Mode)
	})
}

// alter takes a step on a path, if that is still as planned. An editor cannot be
// locked out, so the look comes as late as it can.
func (w *writer) alter(verb, p string, want tree.Entry, write func() error) error {
	return w.do(verb+" "+p, func() error {
		_, parent, err := w.root.Obstacle(p)
		if err != nil {
			return err
		}
		now, err := w.root.Look(p)
		if err != nil {
			return err
		}
		if parent != tree.Dir || now != want {
			return conflict(w.root.Name(), p)
		}
		w.touched[p] = true
		return write()
	})
}

// syncDirs makes the changes durable before the journal says that they are made.
func (w *writer) syncDirs(todo []tree.Change) error {
	dirs := tree.Set{}
	for _, c := range todo {
		dirs[path.Dir(c.Path)] = true
		dirs[c.Path] = true
	}
	for _, c := range todo {
		if c.After.Kind != tree.Dir {
			delete(dirs, c.Path)
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		err := w.do("sync "+dir, func() error { return atomicfile.SyncDir(filepath.Join(w.root.Name(), dir)) })
		if err != nil && !errors.Is(err, fs.ErrPermission) { // One that may not be read cannot be synced.
			return err
		}
	}
	return nil
}
