package scratch

import (
	"context"
	"io/fs"
	"maps"
	"os"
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
	fresh map[string]fs.FileInfo
}

func (s *Store) scan(ctx context.Context, g git.Git, base *baseline, root tree.Root) (map[string]tree.Entry, error) {
	sc := &scanner{
		store: s, git: g, base: base, root: root,
		changed: map[string]tree.Entry{}, seen: tree.Set{}, occupied: tree.Set{}, fresh: map[string]fs.FileInfo{},
	}
	if err := sc.walk(ctx, "."); err != nil {
		return nil, err
	}
	// Asking level by level keeps the walk out of a new node_modules.
	for len(sc.fresh) > 0 {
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

func (sc *scanner) walk(ctx context.Context, dir string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	entries, err := os.ReadDir(filepath.Join(sc.root.Name(), dir))
	if err != nil {
		return err
	}
	sc.occupied[dir] = len(entries) > 0
	for _, entry := range entries {
		p := path.Join(dir, entry.Name())
		if tree.IsGit(entry.Name()) || sc.base.Unwatched[p] {
			continue
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if _, known := sc.base.Paths[p]; !known && !sc.base.Tracked[p] {
			sc.fresh[p] = info
		} else if err := sc.visit(ctx, p, info); err != nil {
			return err
		}
	}
	return nil
}

func (sc *scanner) visitFresh(ctx context.Context) error {
	fresh := sc.fresh
	sc.fresh = map[string]fs.FileInfo{}
	ignored, err := sc.store.gitReader.Ignored(ctx, sc.git, sc.base.Parts, sc.root.Name(), slices.Collect(maps.Keys(fresh)))
	if err != nil {
		return err
	}
	for p, info := range fresh {
		if !ignored[p] {
			if err := sc.visit(ctx, p, info); err != nil {
				return err
			}
		}
	}
	return nil
}

func (sc *scanner) visit(ctx context.Context, p string, info fs.FileInfo) (err error) {
	was, now := sc.base.Paths[p], tree.Describe(info)
	switch {
	case now.Kind == tree.Special:
		return nil
	case now.Kind == tree.File && was.Stamp.ProvesUnchanged(tree.StampOf(info)):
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
		return sc.walk(ctx, p)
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
