package scan

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sync/errgroup"

	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/services/executor/internal/checkpoint/manifest"
	"github.com/recoup/recoup/services/executor/internal/checkpoint/repo"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// scope is the repository that says what is tracked and ignored in a directory.
type scope struct {
	// dir is its work tree.
	dir     string
	listing *repo.Listing
	rules   *repo.IgnoreRules
}

func (sc scope) relative(p string) string {
	return strings.TrimPrefix(strings.TrimPrefix(p, sc.dir), "/")
}

type walker struct {
	*Scan
	group  *errgroup.Group
	mounts tree.Set
	// allRules needs mu.
	allRules []*repo.IgnoreRules
}

// Walk looks at all that is not ignored in a worktree, and in the repositories nested in it.
// It follows no link and enters no mount.
func Walk(ctx context.Context, r repo.Repo, listing *repo.Listing, last Cache) (*Scan, error) {
	info, err := os.Lstat(r.Root)
	if err != nil {
		return nil, err
	}
	next := Cache{Folders: map[string]*Folder{"": {}}, nested: map[string]*repo.Listing{}}
	w := &walker{Scan: &Scan{repo: r, began: time.Now(), last: last, next: next}, mounts: mountsIn(r.Root)}
	// The group's context would end with the walk, and git be stopped where it could just exit.
	w.group = new(errgroup.Group)
	w.group.SetLimit(2 * runtime.GOMAXPROCS(0))
	top := w.newScope("", r, listing)
	w.group.Go(func() error { return w.walk(ctx, top, "", info) })
	err = w.group.Wait()
	for _, rules := range w.allRules {
		rules.Close()
	}
	return w.Scan, err
}

func mountsIn(root string) tree.Set {
	points := tree.Set{}
	mounts, _ := mountinfo.GetMounts(mountinfo.PrefixFilter(root)) // Some systems cannot list them.
	for _, mount := range mounts {
		points[strings.TrimPrefix(mount.Mountpoint, root+"/")] = true
	}
	return points
}

func (w *walker) newScope(dir string, r repo.Repo, listing *repo.Listing) scope {
	sc := scope{dir: dir, listing: listing, rules: r.IgnoreRules()}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.allRules = append(w.allRules, sc.rules)
	return sc
}

func (w *walker) walk(ctx context.Context, sc scope, dir string, seen fs.FileInfo) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	infos, err := readDir(filepath.Join(w.repo.Root, dir), seen)
	switch {
	case dir != "" && errors.Is(err, fs.ErrPermission):
		w.note(&w.leftOut, dir)
		return nil
	case dir != "" && paths.IsMissing(err):
		return nil
	case err != nil:
		return err
	}
	if dir != "" && slices.ContainsFunc(infos, func(info fs.FileInfo) bool { return info.Name() == ".git" }) {
		if sc, err = w.enterRepository(ctx, sc, dir); err != nil {
			return err
		}
	}
	count := len(infos)
	if infos, err = w.withoutIgnored(ctx, sc, dir, infos); err != nil {
		return err
	}
	if err := w.addFolder(dir, infos, len(infos) < count); err != nil {
		return err
	}
	for _, info := range infos {
		if !info.IsDir() {
			continue
		}
		walkInner := func() error { return w.walk(ctx, sc, join(dir, info.Name()), info) }
		if w.group.TryGo(walkInner) {
			continue
		}
		if err := walkInner(); err != nil {
			return err
		}
	}
	return nil
}

// readDir lists a directory in order of name, unless something else has taken its place.
func readDir(dir string, seen fs.FileInfo) ([]fs.FileInfo, error) {
	f, err := os.OpenFile(dir, tree.ReadFlags, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if opened, err := f.Stat(); err != nil || !os.SameFile(seen, opened) {
		return nil, cmp.Or(err, fs.ErrNotExist)
	}
	infos, err := f.Readdir(0)
	slices.SortFunc(infos, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	return infos, err
}

// enterRepository returns the scope of a submodule or a nested repository. One that git
// cannot read counts as a plain directory.
func (w *walker) enterRepository(ctx context.Context, outer scope, dir string) (scope, error) {
	nested, ok := w.repo.Nested(filepath.Join(w.repo.Root, dir))
	if !ok {
		return outer, nil
	}
	listing, err := nested.List(ctx, w.last.nested[dir])
	if git.ExitCode(err) > 0 {
		return outer, nil
	} else if err != nil {
		return outer, err
	}
	// A submodule's .git is a file, without which its restored files would belong to no repository.
	gitFile, notFile := os.ReadFile(filepath.Join(nested.Root, ".git"))
	w.mu.Lock()
	w.next.nested[dir] = listing
	if notFile == nil {
		w.gitFiles = append(w.gitFiles, []string{join(dir, ".git"), string(gitFile)})
	}
	w.mu.Unlock()
	return w.newScope(dir, nested, listing), nil
}

// withoutIgnored drops what is ignored or is to be left out, and notes each.
func (w *walker) withoutIgnored(ctx context.Context, sc scope, dir string, infos []fs.FileInfo) (_ []fs.FileInfo, err error) {
	inScope := sc.relative(dir)
	tracked := sc.listing.Tracked(inScope)
	var names, untracked []string
	for _, info := range infos {
		if name := info.Name(); !tracked[name] && !tree.IsGit(name) {
			names, untracked = append(names, name), append(untracked, join(inScope, name))
		}
	}
	ignored := map[string]bool{}
	if len(untracked) > 0 {
		answers, err := sc.rules.Ignores(ctx, untracked)
		if err != nil {
			return nil, err
		}
		for i, name := range names {
			ignored[name] = answers[i]
		}
	}
	return slices.DeleteFunc(infos, func(info fs.FileInfo) bool {
		name, entry := info.Name(), tree.Describe(info)
		switch {
		case dir == "" && name == ".git":
		case ignored[name], tree.IsGit(name), entry.Kind == tree.Special:
			w.note(&w.ignored, join(dir, name))
		case entry.Size > MaxFileSize, len(w.mounts) > 0 && w.mounts[join(dir, name)]:
			w.note(&w.leftOut, join(dir, name))
		default:
			return false
		}
		return true
	}), nil
}

// addFolder takes the content of each file from the last scan, or else lists it as unread.
func (w *walker) addFolder(dir string, infos []fs.FileInfo, hasUnsaved bool) error {
	folder := &Folder{Items: make([]Item, len(infos)), hasUnsaved: hasUnsaved}
	last := w.last.Folders[dir]
	var unread []file
	for i, info := range infos {
		item := &folder.Items[i]
		item.Node = manifest.Node{Name: info.Name(), Entry: tree.Describe(info)}
		switch item.Kind {
		case tree.Link:
			target, err := os.Readlink(filepath.Join(w.repo.Root, dir, item.Name))
			if errors.Is(err, fs.ErrNotExist) {
				item.Kind = tree.Absent
			} else if err != nil {
				return err
			}
			item.Target = target
		case tree.File:
			item.Stamp = tree.SettledStamp(info, w.began)
			if was, ok := last.find(item.Name); ok && was.Stamp.ProvesUnchanged(item.Stamp) && was.Size == item.Size {
				item.Sum = was.Sum
			} else {
				unread = append(unread, file{path: join(dir, item.Name), item: item, seen: tree.StampOf(info)})
			}
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.next.Folders[dir] = folder
	w.unread = append(w.unread, unread...)
	return nil
}
