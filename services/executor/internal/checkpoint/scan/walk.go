package scan

import (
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
	scan := &Scan{repo: r, began: time.Now(), last: last, next: next, folderStamps: map[string]tree.Stamp{}}
	w := &walker{Scan: scan, mounts: mountsIn(r.Root)}
	// The group's context would end with the walk, and git be stopped where it could just exit.
	w.group = new(errgroup.Group)
	w.group.SetLimit(2 * runtime.GOMAXPROCS(0))
	top := w.newScope("", r, listing)
	w.group.Go(func() error { return w.walk(ctx, top, "", tree.StampOf(info)) })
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

func (w *walker) walk(ctx context.Context, sc scope, dir string, seen tree.Stamp) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	w.mu.Lock()
	w.folderStamps[dir] = seen.Settled(w.began)
	w.mu.Unlock()
	entries, err := tree.ListDir(filepath.Join(w.repo.Root, dir), seen)
	switch {
	case dir != "" && errors.Is(err, fs.ErrPermission):
		w.note(&w.leftOut, dir)
		return nil
	case dir != "" && paths.IsMissing(err):
		return nil
	case err != nil:
		return err
	}
	if dir != "" && slices.ContainsFunc(entries, func(e tree.Listed) bool { return e.Name == ".git" }) {
		if sc, err = w.enterRepository(ctx, sc, dir); err != nil {
			return err
		}
	}
	count := len(entries)
	if entries, err = w.withoutUnsaved(ctx, sc, dir, entries); err != nil {
		return err
	}
	if err := w.addFolder(dir, entries, len(entries) < count); err != nil {
		return err
	}
	for i := range entries {
		if entries[i].Kind != tree.Dir {
			continue
		}
		inner, stamp := join(dir, entries[i].Name), entries[i].Stamp
		walkInner := func() error { return w.walk(ctx, sc, inner, stamp) }
		if w.group.TryGo(walkInner) {
			continue
		}
		if err := walkInner(); err != nil {
			return err
		}
	}
	return nil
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

// ignoredIn returns the names of a directory's entries that are ignored.
func (sc scope) ignoredIn(ctx context.Context, dir string, entries []tree.Listed) (map[string]bool, error) {
	dir = sc.relative(dir)
	tracked := sc.listing.Tracked(dir)
	var names, untracked []string
	for _, e := range entries {
		if _, found := slices.BinarySearch(tracked, e.Name); !found && !tree.IsGit(e.Name) {
			names = append(names, e.Name)
			untracked = append(untracked, join(dir, e.Name))
		}
	}
	if len(untracked) == 0 {
		return nil, nil
	}
	answers, err := sc.rules.Ignores(ctx, untracked)
	ignored := map[string]bool{}
	for i, answer := range answers {
		ignored[names[i]] = answer
	}
	return ignored, err
}

// withoutUnsaved drops what is ignored or is to be left out, and notes each.
func (w *walker) withoutUnsaved(ctx context.Context, sc scope, dir string, entries []tree.Listed) ([]tree.Listed, error) {
	ignored, err := sc.ignoredIn(ctx, dir, entries)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(entries, func(e tree.Listed) bool {
		switch {
		case dir == "" && e.Name == ".git":
		case ignored[e.Name], tree.IsGit(e.Name), e.Kind == tree.Special:
			w.note(&w.ignored, join(dir, e.Name))
		case e.Size > MaxFileSize, len(w.mounts) > 0 && w.mounts[join(dir, e.Name)]:
			w.note(&w.leftOut, join(dir, e.Name))
		default:
			return false
		}
		return true
	}), nil
}

// addFolder takes the content of each file from the last scan, or else lists it as unread.
func (w *walker) addFolder(dir string, entries []tree.Listed, hasUnsaved bool) error {
	folder := &Folder{Items: make([]Item, len(entries)), hasUnsaved: hasUnsaved}
	var last []Item
	if known := w.last.Folders[dir]; known != nil {
		last = known.Items
	}
	var unread []file
	for i, e := range entries {
		item := &folder.Items[i]
		item.Node = manifest.Node{Name: e.Name, Entry: e.Entry}
		for len(last) > 0 && last[0].Name < e.Name {
			last = last[1:]
		}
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
			item.Stamp = e.Stamp.Settled(w.began)
			if len(last) > 0 && last[0].Name == e.Name && last[0].Size == e.Size && last[0].Stamp.ProvesUnchanged(item.Stamp) {
				item.Sum = last[0].Sum
			} else {
				unread = append(unread, file{path: join(dir, e.Name), item: item, seen: e.Stamp})
			}
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.next.Folders[dir] = folder
	w.unread = append(w.unread, unread...)
	return nil
}
