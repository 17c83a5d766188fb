package journal

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// Apply makes all the changes in the tree at dir or none, and only once for an id.
func (j *Journal) Apply(id, dir string, changes []tree.Change) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch r, err := j.load(id); {
	case err != nil || r.State == applied:
		return err
	case r.State == reverted:
		return apierr.New(apierr.WrongState, "patch %s was reverted and is never applied again; capture a new one", id)
	}

	root, err := openRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	r, err := prepare(root, changes)
	if err != nil {
		return err
	}
	if err := j.save(id, r, applying); err != nil {
		return err
	}
	w := j.newWriter(root, r)
	if err = w.write(r.Changes); err == nil {
		err = j.save(id, r, applied)
	}
	if err == nil {
		return nil
	}
	undoErr := w.removeStaged()
	if undoErr == nil {
		r.Changes = w.begun(r.Changes)
		undoErr = j.settle(id, r)
	}
	if undoErr != nil {
		return leftUnfinished(err, undoErr)
	}
	return err
}

// prepare checks that the changes can be made, and returns their record.
func prepare(root tree.Root, changes []tree.Change) (*record, error) {
	changes = slices.SortedFunc(slices.Values(changes), func(a, b tree.Change) int { return cmp.Compare(a.Path, b.Path) })
	if err := checkPaths(root, changes); err != nil {
		return nil, err
	}
	p, err := newPlan(root, changes, false)
	if err != nil {
		return nil, err
	}
	// A file that someone has given its new content is their work, and a revert
	// would take it from them.
	if conflicts := slices.Concat(p.conflicts, p.done); len(conflicts) > 0 {
		slices.Sort(conflicts)
		if err := checkLetterCase(root, changes, conflicts); err != nil {
			return nil, err
		}
		return nil, conflict(root.Name(), conflicts...)
	}
	r := &record{Root: root.Name(), Changes: p.todo, Owners: map[string]owner{}, Nonce: ids.New()}
	for _, c := range r.Changes {
		if r.Owners[c.Path], err = ownerFor(root, c); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// Conflicts returns the paths that have changed so that Apply would refuse. Whatever else it would meet is for Apply to report.
func Conflicts(dir string, changes []tree.Change) []string {
	root, err := openRoot(dir)
	if err != nil {
		return nil
	}
	defer root.Close()
	changes = slices.SortedFunc(slices.Values(changes), func(a, b tree.Change) int { return cmp.Compare(a.Path, b.Path) })
	p, err := newPlan(root, changes, false)
	if err != nil || checkPaths(root, changes) != nil {
		return nil
	}
	conflicts := slices.Concat(p.conflicts, p.done)
	if checkLetterCase(root, changes, conflicts) != nil {
		return nil
	}
	return conflicts
}

// checkLetterCase explains what only seems to be a conflict. On a disk that ignores letter case,
// the new name of a file that is renamed to another case is there already.
func checkLetterCase(root tree.Root, changes []tree.Change, conflicts []string) error {
	leaving := map[string]string{}
	for _, c := range changes {
		if c.After.Kind == tree.Absent {
			leaving[strings.ToLower(c.Path)] = c.Path
		}
	}
	for _, name := range conflicts {
		old, isLeaving := leaving[strings.ToLower(name)]
		if !isLeaving || old == name {
			continue
		}
		oldInfo, oldErr := root.Lstat(old)
		newInfo, newErr := root.Lstat(name)
		if oldErr == nil && newErr == nil && os.SameFile(oldInfo, newInfo) {
			return apierr.New(apierr.Conflict,
				"%q is to become %q, which this disk takes for the same name, so nothing was written; rename it yourself with `git mv`, and have the rest of the change made again", old, name)
		}
	}
	return nil
}

func checkPaths(root tree.Root, changes []tree.Change) error {
	linksReplaced := tree.Set{}
	for _, c := range changes {
		if !tree.Writable(c.Path) {
			return apierr.Invalid("%q lies outside the tree or inside .git, where no patch may write", c.Path)
		}
		obstacle, kind, err := root.Obstacle(c.Path)
		if err != nil {
			return err
		}
		if kind == tree.Link && !linksReplaced[obstacle] {
			return apierr.New(apierr.Conflict, "%q lies behind the link %q, so nothing was written; make that change by hand", c.Path, obstacle)
		}
		linksReplaced[c.Path] = c.Before.Kind == tree.Link
	}
	return nil
}

func openRoot(dir string) (tree.Root, error) {
	root, err := tree.Open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = apierr.New(apierr.Conflict, "%s is gone, so nothing was written; put it back and try again", dir)
	}
	return root, err
}
