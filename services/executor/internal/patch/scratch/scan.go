package scratch

import (
	"context"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// scanner finds the paths at which a copy differs from its baseline. It stores
// nothing, so a patch that is too large costs little to refuse.
type scanner struct {
	store *Store
	git   git.Git
	base  *baseline
	root  tree.Root

	// changed has what each changed path is now, less a file's sum.
	changed map[string]tree.Entry
	seen    tree.Set
	// occupied are the directories that hold anything at all.
	occupied tree.Set
	files    int
	bytes    int64
	// fresh are the paths of which git has yet to say whether they are ignored.
	fresh map[string]tree.Listed
	// unlisted are the directories that have been seen and not yet entered.
	unlisted []directory
}

type directory struct {
	path  string
	stamp tree.Stamp
}

func (s *Store) scan(ctx context.Context, g git.Git, base *baseline, root tree.Root) (map[string]tree.Entry, error) {
	top, err := root.Lstat(".")
	if err != nil {
		return nil, err
	}
	sc := &scanner{
		store: s, git: g, base: base, root: root,
		changed: map[string]tree.Entry{}, seen: make(tree.Set, len(base.Paths)), occupied: tree.Set{}, fresh: map[string]tree.Listed{},
		unlisted: []directory{{path: ".", stamp: tree.StampOf(top)}},
	}
	// Asking git level by level keeps the walk out of a new node_modules.
	for len(sc.unlisted) > 0 {
		if err := sc.walk(ctx); err != nil {
			return nil, err
		}
		if err := sc.visitFresh(ctx); err != nil {
			return nil, err
		}
	}
	sc.dropDirsOfIgnored()
	for p := range base.Paths {
		if !sc.seen[p] {
			if err := sc.add(p, tree.Entry{}); err != nil {
				return nil, err
			}
		}
	}
	return sc.changed, nil
}

// walk enters the unlisted directories, and all that are below them and not fresh.
func (sc *scanner) walk(ctx context.Context) error {
	for len(sc.unlisted) > 0 {
		dirs := sc.unlisted
		sc.unlisted = nil
		listings := make([][]tree.Listed, len(dirs))
		err := tree.Parallel(ctx, len(dirs), func(i int) (err error) {
			listings[i], err = tree.ListDir(filepath.Join(sc.root.Name(), dirs[i].path), dirs[i].stamp)
			return err
		})
		if err != nil {
			return err
		}
		for i, dir := range dirs {
			if err := sc.visitListing(ctx, dir.path, listings[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (sc *scanner) visitListing(ctx context.Context, dir string, entries []tree.Listed) error {
	sc.occupied[dir] = len(entries) > 0
	for _, entry := range entries {
		p := path.Join(dir, entry.Name)
		if tree.IsGit(entry.Name) || sc.base.Unwatched[p] {
			continue
		}
		if _, known := sc.base.Paths[p]; !known && !sc.base.Tracked[p] {
			sc.fresh[p] = entry
		} else if err := sc.visit(p, entry); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (sc *scanner) visitFresh(ctx context.Context) error {
	fresh := sc.fresh
	sc.fresh = map[string]tree.Listed{}
	ignored, err := sc.store.gitReader.Ignored(ctx, sc.git, sc.base.Parts, sc.root.Name(), slices.Collect(maps.Keys(fresh)))
	if err != nil {
		return err
	}
	for p, entry := range fresh {
		if !ignored[p] {
			if err := sc.visit(p, entry); err != nil {
				return err
			}
		}
	}
	return nil
}

func (sc *scanner) visit(p string, entry tree.Listed) (err error) {
	was, now := sc.base.Paths[p], entry.Entry
	switch {
	case now.Kind == tree.Special:
		return nil
	case now.Kind == tree.File && was.Stamp.ProvesUnchanged(entry.Stamp):
		now = was.inCopy()
	case now.Kind == tree.Link, now.Kind == tree.File && was.inCopy().Kind == tree.File && now.Size == was.inCopy().Size:
		if now, err = sc.root.Look(p); err != nil {
			return err
		}
	}
	sc.seen[p] = true
	if now != was.inCopy() {
		if err := sc.add(p, now); err != nil {
			return err
		}
	}
	if now.Kind == tree.Dir {
		sc.unlisted = append(sc.unlisted, directory{path: p, stamp: entry.Stamp})
	}
	return nil
}

func (sc *scanner) add(p string, now tree.Entry) error {
	sc.changed[p] = now
	was := sc.base.Paths[p].Live
	if was.IsLeaf() || now.IsLeaf() {
		sc.files++
		sc.bytes += max(was.Size, now.Size)
	}
	const advice = "have it change less, or add what it generates to .gitignore"
	switch limits := sc.store.limits; {
	case sc.files > limits.ChangedFiles:
		return apierr.New(apierr.TooLarge, "the fixer changed more than %d files; %s", limits.ChangedFiles, advice)
	case sc.bytes > limits.ChangedBytes:
		return apierr.New(apierr.TooLarge, "the fixer changed more than %d MiB of files, %q among them; %s", limits.ChangedBytes>>20, p, advice)
	}
	return nil
}

// dropDirsOfIgnored forgets the new directories that only ignored files fill.
func (sc *scanner) dropDirsOfIgnored() {
	needed := tree.Set{}
	for p, now := range sc.changed {
		if now.Kind != tree.Dir || !sc.occupied[p] {
			needed[p] = true
			needed.AddParents(p)
		}
	}
	for p := range sc.changed {
		if _, known := sc.base.Paths[p]; !known && !needed[p] {
			delete(sc.changed, p)
		}
	}
}
