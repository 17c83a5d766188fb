package journal

import (
	"path"
	"slices"

	"github.com/recoup/recoup/services/executor/internal/tree"
)

// plan sorts changes by what the disk holds now. Its lists are in order of path.
type plan struct {
	// todo can be made. Each has what is there now as its Before.
	todo []tree.Change
	// done are the files and links that are as wanted already.
	done []string
	// conflicts are neither as expected nor as wanted, or have no place to go.
	conflicts []string
}

// newPlan plans sorted changes. When resuming, it also accepts the states that a
// writer passes through on its way.
func newPlan(root tree.Root, changes []tree.Change, resuming bool) (*plan, error) {
	p := &plan{}
	becomes := map[string]tree.Kind{}
	for _, c := range changes {
		now, err := root.Look(c.Path)
		if err != nil {
			return nil, err
		}
		placed, err := willHaveParent(root, c.Path, becomes)
		if err != nil {
			return nil, err
		}
		newDir := c.Before.Kind != tree.Dir && c.After.Kind == tree.Dir
		switch {
		case now == c.After, newDir && now.Kind == tree.Dir && !resuming:
			if c.OfLeaf() {
				p.done = append(p.done, c.Path)
			}
		case expected(c, now, resuming) && (placed || c.After.Kind == tree.Absent):
			c.Before = now
			p.todo = append(p.todo, c)
			becomes[c.Path] = c.After.Kind
		default:
			p.conflicts = append(p.conflicts, c.Path)
		}
	}
	return p, p.keepOccupiedDirs(root, becomes)
}

func expected(c tree.Change, now tree.Entry, resuming bool) bool {
	switch {
	case now == c.Before:
		return true
	case now.Kind == tree.Dir && c.Before.Kind == tree.Dir && c.After.Kind != tree.Dir:
		return true // The mode of a directory that is to go does not matter.
	case !resuming:
		return false
	case now.Kind == tree.Absent:
		return swapsDir(c)
	}
	return now.Kind == tree.Dir && (swapsDir(c) || now == unlocked(c.Before) || now == unlocked(c.After))
}

// swapsDir reports whether a directory comes or goes, which no rename can do.
func swapsDir(c tree.Change) bool { return (c.Before.Kind == tree.Dir) != (c.After.Kind == tree.Dir) }

// unlocked returns a directory as it is while its owner works inside it.
func unlocked(dir tree.Entry) tree.Entry {
	dir.Mode |= 0o700
	return dir
}

func willHaveParent(root tree.Root, p string, becomes map[string]tree.Kind) (bool, error) {
	if kind, planned := becomes[path.Dir(p)]; planned {
		return kind == tree.Dir, nil
	}
	_, kind, err := root.Obstacle(p)
	return kind == tree.Dir, err
}

// keepOccupiedDirs keeps each directory that holds something the changes do not
// know, such as an ignored file. That is a conflict only if its place is needed.
func (p *plan) keepOccupiedDirs(root tree.Root, becomes map[string]tree.Kind) error {
	for i, c := range slices.Backward(p.todo) {
		if c.Before.Kind != tree.Dir || c.After.Kind == tree.Dir {
			continue
		}
		names, err := root.Names(c.Path)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(names, func(name string) bool {
			kind, planned := becomes[path.Join(c.Path, name)]
			return !planned || kind != tree.Absent
		}) {
			delete(becomes, c.Path)
			p.todo = slices.Delete(p.todo, i, i+1)
			if c.After.Kind != tree.Absent {
				p.conflicts = append(p.conflicts, c.Path)
			}
		}
	}
	slices.Sort(p.conflicts)
	return nil
}
