package journal

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"github.com/recoup/recoup/services/executor/internal/tree"
)

func (w *writer) tempPrefix() string { return ".recoup-" + w.record.Nonce + "-" }

// stage writes a path's new file or link under a temporary name, in the nearest
// directory above it that exists, and so on the file system where it belongs.
func (w *writer) stage(c tree.Change) error {
	if !c.After.IsLeaf() {
		return nil
	}
	obstacle, _, err := w.root.Obstacle(c.Path)
	if err != nil {
		return err
	}
	temp := path.Join(path.Dir(cmp.Or(obstacle, c.Path)), fmt.Sprint(w.tempPrefix(), len(w.staged)))
	w.staged[c.Path] = temp
	owner := w.record.Owners[c.Path]
	if c.After.Kind == tree.Link {
		return w.do("stage "+c.Path, func() error {
			if err := w.root.Symlink(c.After.Target, temp); err != nil {
				return err
			}
			return owner.give(w.root, temp)
		})
	}

	var f *os.File
	err = w.do("stage "+c.Path, func() (err error) {
		f, err = w.root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		return err
	})
	if err != nil {
		return err
	}
	defer f.Close()
	return w.do("write "+c.Path, func() error {
		// The mode comes after the owner, since a change of owner clears setuid.
		return errors.Join(w.blobs.CopyTo(f, c.After.Sum), owner.give(w.root, temp), f.Chmod(c.After.Mode), w.bumpModTime(c, temp), f.Sync())
	})
}

// bumpModTime makes sure that a file is seen to have changed. Python's bytecode cache
// goes by size and whole seconds, and would else go on running the old code.
func (w *writer) bumpModTime(c tree.Change, temp string) error {
	if c.Before.Kind != tree.File || c.Before.Size != c.After.Size {
		return nil
	}
	old, err := w.root.Lstat(c.Path)
	if err != nil {
		return nil // The look before the rename will say what happened to it.
	}
	next := old.ModTime().Truncate(time.Second).Add(time.Second)
	// The clock that dates files lags a little behind ours.
	if ahead := time.Until(next); ahead < -time.Second/10 || ahead > time.Minute {
		return nil
	}
	return w.root.Chtimes(temp, time.Time{}, next)
}

// removeStaged removes the record's temporary files, also those of a process
// that was killed.
func (w *writer) removeStaged() error {
	dirs := tree.Set{".": true}
	for _, c := range w.record.Changes {
		dirs.AddParents(c.Path)
	}
	for dir := range dirs {
		if _, kind, err := w.root.Obstacle(dir + "/"); err != nil {
			return err
		} else if kind != tree.Dir {
			continue
		}
		names, err := w.root.Names(dir)
		if err != nil && !errors.Is(err, fs.ErrPermission) {
			return err
		}
		for _, name := range names {
			if !strings.HasPrefix(name, w.tempPrefix()) {
				continue
			}
			if err := w.do("remove a temporary file", func() error { return w.root.Remove(path.Join(dir, name)) }); err != nil {
				return err
			}
		}
	}
	clear(w.staged)
	return nil
}
