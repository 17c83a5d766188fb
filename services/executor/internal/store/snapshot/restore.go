package snapshot

import (
	"context"
	"maps"
	"slices"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// Changes returns what takes a tree from now, a snapshot just taken, back to
// then. It adds to now the raw bytes of all that the changes would replace, so
// save now afterwards. It needs an empty directory to work in.
func (s *Store) Changes(ctx context.Context, g git.Git, now, then *Snapshot, work string) ([]tree.Change, error) {
	have, err := now.contents(ctx, g, work)
	if err != nil {
		return nil, err
	}
	want, err := then.contents(ctx, g, work)
	if err != nil {
		return nil, err
	}
	paths := differing(have, want)

	root, err := tree.Open(now.Root)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	before, _, err := s.read(ctx, root, paths)
	if err != nil {
		return nil, err
	}
	checkedOut, err := s.checkOut(ctx, g, then, want, paths, work)
	if err != nil {
		return nil, err
	}

	var changes []tree.Change
	for i, p := range paths {
		c := tree.Change{Path: p, Before: before[i], After: want[p].saved}
		if e, ok := checkedOut[p]; ok {
			c.After = withPermissionsOf(c.Before, e)
		}
		switch {
		case c.Before == c.After, c.Before.Kind == tree.Dir && c.After.Kind == tree.Dir:
		case c.Before.Kind == tree.Special, !tree.Writable(p):
		case c.Before.Kind != tree.Absent && now.Ignored.Covers(p):
		case c.After.Kind == tree.Absent && then.Ignored.Covers(p):
		default:
			changes = append(changes, c)
			now.Saved[p] = c.Before
		}
	}
	return changes, nil
}

// differing returns, in order, the paths that may not be the same on both sides.
func differing(have, want map[string]content) []string {
	differ := tree.Set{}
	for _, side := range []map[string]content{have, want} {
		for p := range side {
			if have[p].saved != want[p].saved || have[p].object != want[p].object {
				differ[p] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(differ))
}

// withPermissionsOf keeps a private file private. Of a committed file's mode,
// git knows only whether it is executable.
func withPermissionsOf(present, committed tree.Entry) tree.Entry {
	if present.Kind != tree.File || committed.Kind != tree.File {
		return committed
	}
	switch executable := committed.Mode&0o100 != 0; {
	case executable == (present.Mode&0o100 != 0):
		committed.Mode = present.Mode
	case executable:
		committed.Mode = present.Mode | present.Mode&0o444>>2
	default:
		committed.Mode = present.Mode &^ 0o111
	}
	return committed
}
