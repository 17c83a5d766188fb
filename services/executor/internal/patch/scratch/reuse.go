package scratch

import (
	"context"
	"os"
	"path"
	"path/filepath"

	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// usedCopy is a copy whose work is over.
type usedCopy struct {
	manifest
	root string
}

// reuser moves directories from a used copy into a new one, in place of copying them. It moves
// one only if nothing in it, however deep, has been touched in the used copy or in the live tree.
// So all that a fixer or a gate did stays behind. A single file is as quick to copy as to move.
type reuser struct {
	copier *copier
	used   *usedCopy
	// unchanged has the directories that may be moved, by their paths.
	unchanged map[string]*dirPair
}

// dirPair is a directory that both the live tree and the used copy have.
type dirPair struct {
	path       string
	live, used tree.Listed

	// The rest is set by compare. same says nothing of what the subdirectories hold.
	same    bool
	leaves  []reusedLeaf
	subdirs []*dirPair
}

// reusedLeaf is a file or a link that is the same on both sides. Only a file has an origin.
type reusedLeaf struct {
	name string
	made copied
	from origin
}

// newReuser compares a used copy with the live tree.
func newReuser(ctx context.Context, c *copier, used *usedCopy) (*reuser, error) {
	r := &reuser{copier: c, used: used, unchanged: map[string]*dirPair{}}
	changed := tree.Set{}
	for level := r.roots(); len(level) > 0; {
		err := tree.Parallel(ctx, len(level), func(i int) error {
			r.compare(level[i])
			return nil
		})
		if err != nil {
			return nil, err
		}
		var next []*dirPair
		for _, dir := range level {
			r.unchanged[dir.path] = dir
			if !dir.same {
				changed[dir.path] = true
				changed.AddParents(dir.path)
			}
			next = append(next, dir.subdirs...)
		}
		level = next
	}
	for p := range changed {
		delete(r.unchanged, p)
	}
	return r, nil
}

// roots returns the pair of roots, or none if a link has been put in the way: it may lead to the user's files.
func (r *reuser) roots() []*dirPair {
	resolved, resolveErr := paths.Canonical(r.used.root)
	used, usedErr := os.Lstat(r.used.root)
	live, liveErr := os.Stat(r.used.liveRoot)
	if resolveErr != nil || usedErr != nil || liveErr != nil || resolved != r.used.root {
		return nil
	}
	return []*dirPair{{path: ".", live: tree.Listed{Stamp: tree.StampOf(live)}, used: tree.Listed{Stamp: tree.StampOf(used)}}}
}

// compare lists both sides of a directory. One that cannot be listed is left to the copier, which reports it.
func (r *reuser) compare(dir *dirPair) {
	liveEntries, liveErr := tree.ListDir(r.copier.live(dir.path), dir.live.Stamp)
	usedEntries, usedErr := tree.ListDir(filepath.Join(r.used.root, dir.path), dir.used.Stamp)
	if liveErr != nil || usedErr != nil {
		return
	}
	// The entries are compared below. This is for the directory's own time and attributes.
	untouched := dir.live.Stamp.Changed < r.used.began.UnixNano() && dir.used.Stamp.Changed <= r.used.ended.UnixNano()
	dir.same = untouched && dir.live.Entry == dir.used.Entry && len(liveEntries) == len(usedEntries)

	usedByName := make(map[string]tree.Listed, len(usedEntries))
	for _, used := range usedEntries {
		usedByName[used.Name] = used
	}
	for _, live := range liveEntries {
		p, used := path.Join(dir.path, live.Name), usedByName[live.Name]
		switch {
		case live.Kind != used.Kind || tree.IsGit(live.Name) || r.copier.leftOut[p]:
			dir.same = false
		case live.Kind == tree.Dir:
			dir.subdirs = append(dir.subdirs, &dirPair{path: p, live: live, used: used})
		case dir.same:
			leaf, same := r.compareLeaf(p, live, used)
			dir.leaves = append(dir.leaves, leaf)
			dir.same = same
		}
	}
}

func (r *reuser) compareLeaf(p string, live, used tree.Listed) (_ reusedLeaf, same bool) {
	leaf := reusedLeaf{name: live.Name, made: copied{Live: live.Entry}}
	switch live.Kind {
	case tree.Link:
		target, liveErr := os.Readlink(r.copier.live(p))
		usedTarget, usedErr := os.Readlink(filepath.Join(r.used.root, p))
		leaf.made.Live.Target = target
		return leaf, liveErr == nil && usedErr == nil && target == usedTarget && staysInTree(p, target)
	case tree.File:
		leaf.from = r.used.origins[used.Stamp]
		leaf.made.Live.Sum = leaf.from.sum
		leaf.made.Stamp = used.Stamp
		wasIgnored := leaf.from.sum == blob.Sum{}
		if wasIgnored && r.copier.isWatched(p) || namesItsTree(r.used.liveRoot, p) {
			return leaf, false
		}
		return leaf, live.Entry == used.Entry && leaf.from.stamp.ProvesUnchanged(live.Stamp)
	}
	return leaf, false
}

// move moves a directory into the new copy if it is unchanged, and reports whether it did.
// One that cannot be moved, such as a read-only one, is left to be copied.
func (r *reuser) move(p string) bool {
	dir, found := r.unchanged[p]
	if !found || os.Rename(filepath.Join(r.used.root, p), r.copier.copy(p)) != nil {
		return false
	}
	r.record(dir)
	return true
}

// record tells the copier of all that it would have recorded, had it copied the directory.
func (r *reuser) record(dir *dirPair) {
	c := r.copier
	c.record(dir.path, c.isWatched(dir.path), copied{Live: dir.live.Entry})
	for _, leaf := range dir.leaves {
		p := path.Join(dir.path, leaf.name)
		c.record(p, c.isWatched(p), leaf.made)
		c.recordOrigin(leaf.made.Stamp, leaf.from)
	}
	for _, subdir := range dir.subdirs {
		r.record(subdir)
	}
}
