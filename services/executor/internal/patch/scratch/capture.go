package scratch

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/services/executor/internal/gitstate"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// Capture is what has changed in a copy, in terms of the live tree.
type Capture struct {
	// Root is the live tree's.
	Root string
	// Changes are sorted by path, and their bytes are in the blob store.
	Changes []tree.Change
	// ThroughLink are the paths that lie behind a link in the live tree, or
	// become one that leads out of it.
	ThroughLink tree.Set
	// Discarded are the files whose uncommitted work the changes throw away.
	Discarded tree.Set
	// Parts and Uncommitted are the state of the live tree when it was copied.
	Parts       []gitstate.Part
	Uncommitted map[string]tree.Entry
}

// Capture returns what has changed in a copy, ignored files aside.
func (s *Store) Capture(ctx context.Context, g git.Git, id string) (*Capture, error) {
	base, err := s.baselines.Load(id)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, apierr.New(apierr.NotFound, "there is no scratch copy %s; create it first", id)
	} else if err != nil {
		return nil, err
	}
	if info, err := os.Lstat(base.Move.To); errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return nil, apierr.New(apierr.NotFound, "the scratch copy at %s was deleted or replaced; create it again", base.Move.To)
	}
	inCopy, err := tree.Open(base.Move.To)
	if err != nil {
		return nil, err
	}
	defer inCopy.Close()
	live, err := tree.Open(base.Move.From)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, apierr.New(apierr.Conflict, "%s is gone; put it back and try again", base.Move.From)
	} else if err != nil {
		return nil, err
	}
	defer live.Close()

	changed, err := s.scan(ctx, g, base, inCopy)
	if err != nil {
		return nil, err
	}
	c := &Capture{Root: base.Move.From, ThroughLink: tree.Set{}, Parts: base.Parts, Uncommitted: map[string]tree.Entry{}}
	for p := range base.Loose {
		c.Uncommitted[p] = base.Paths[p].Live
	}
	for _, p := range slices.Sorted(maps.Keys(changed)) {
		c.Changes = append(c.Changes, tree.Change{Path: p, Before: base.Paths[p].Live, After: changed[p]})
	}
	if err := c.findLinks(base, live); err != nil {
		return nil, err
	}
	err = s.blobs.Add(func(put blob.Consumer) error {
		if err := c.keepAfter(ctx, put, base, inCopy); err != nil {
			return err
		}
		// Pointing back can undo all that set a path apart.
		c.Changes = slices.DeleteFunc(c.Changes, func(c tree.Change) bool { return c.Before == c.After })
		return c.keepBefore(ctx, put, live)
	})
	if err != nil {
		return nil, err
	}
	if c.Discarded, err = s.findDiscarded(ctx, g, base, c.Changes); err != nil {
		return nil, err
	}
	// A write through a link is listed, so that the review can say why it cannot be had.
	for _, p := range slices.Sorted(maps.Keys(base.StandIns)) {
		if _, replaced := changed[p]; !replaced && stateOf(base.StandIns[p].Path) != base.StandIns[p].State {
			c.ThroughLink[p] = true
			c.Changes = append(c.Changes, tree.Change{Path: p, Before: base.Paths[p].Live, After: base.Paths[p].Live})
		}
	}
	slices.SortFunc(c.Changes, func(a, b tree.Change) int { return strings.Compare(a.Path, b.Path) })
	return c, nil
}

func (c *Capture) findLinks(base *baseline, live tree.Root) error {
	replaced := tree.Set{}
	for _, change := range c.Changes {
		obstacle, kind, err := live.Obstacle(change.Path)
		if err != nil {
			return err
		}
		if kind == tree.Link && !replaced[obstacle] || change.After.Kind == tree.Link && leadsOut(base.Move, change.Path, change.After.Target) {
			c.ThroughLink[change.Path] = true
		}
		replaced[change.Path] = change.Before.Kind == tree.Link
	}
	return nil
}

// keepAfter stores the copy's side of each change, pointed back at the live tree.
func (c *Capture) keepAfter(ctx context.Context, put blob.Consumer, base *baseline, inCopy tree.Root) error {
	putPointedBack := func(r io.ReadSeeker) (blob.Sum, int64, error) {
		data, err := io.ReadAll(r)
		if err != nil {
			return blob.Sum{}, 0, err
		}
		return put(strings.NewReader(base.Move.Back().Text(string(data))))
	}
	return tree.Parallel(ctx, len(c.Changes), func(i int) (err error) {
		switch change := &c.Changes[i]; {
		case change.After.Kind == tree.Link:
			change.After.Target = linkInLive(base.Move, change.After.Target)
		case change.After.Kind == tree.File && namesItsTree(base.Move.To, change.Path):
			change.After, err = inCopy.Read(change.Path, putPointedBack)
		case change.After.Kind == tree.File:
			change.After, err = inCopy.Read(change.Path, put)
		}
		return err
	})
}

// keepBefore stores the live side of each change, which must be what was copied.
func (c *Capture) keepBefore(ctx context.Context, put blob.Consumer, live tree.Root) error {
	conflicts := make([]string, len(c.Changes))
	err := tree.Parallel(ctx, len(c.Changes), func(i int) error {
		change := c.Changes[i]
		if !change.OfLeaf() {
			return nil
		}
		now, err := live.Read(change.Path, put)
		if now != change.Before {
			conflicts[i] = change.Path
		}
		return err
	})
	if conflicts = slices.DeleteFunc(conflicts, func(p string) bool { return p == "" }); err == nil && len(conflicts) > 0 {
		return apierr.New(apierr.Conflict, "%s changed in %s while the fixer worked on a copy; run the fix again", tree.List(conflicts), c.Root)
	}
	return err
}
