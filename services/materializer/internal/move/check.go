package move

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/host/git"
)

// InTheWayError lists what a move would overwrite.
type InTheWayError struct {
	Dir   string
	Paths []string
}

func (e *InTheWayError) Error() string {
	return "in " + e.Dir + ", these would be overwritten: " + strings.Join(e.Paths, ", ")
}

// check refuses a move that would overwrite an edit, a staged change, or an untracked or ignored
// file. It records how each file looks, first, so that any later edit is noticed too.
func (p *part) check(ctx context.Context, g git.Git, files, entries []git.TreeChange) error {
	inTheWay, err := p.stampFiles(files)
	if err != nil {
		return err
	}
	edited, err := p.edited(ctx, g, files)
	if err != nil {
		return err
	}
	staged, err := p.staged(ctx, g, entries)
	if err != nil {
		return err
	}
	if all := slices.Concat(inTheWay, edited, staged); len(all) > 0 {
		slices.Sort(all)
		return &InTheWayError{Dir: p.Checkout.Dir, Paths: slices.Compact(all)}
	}
	return nil
}

// stampFiles fills in p.Files, and returns what is on disk where git has nothing of that kind.
func (p *part) stampFiles(changes []git.TreeChange) (inTheWay []string, _ error) {
	// The letter case is folded only to find the file that a rename of its case takes away.
	leaving, leavingByCase := map[string]bool{}, map[string]string{}
	for _, c := range changes {
		if c.Old.IsFile() && !c.New.IsFile() {
			leaving[c.Path], leavingByCase[strings.ToLower(c.Path)] = true, c.Path
		}
	}
	for _, c := range changes {
		change := fileChange{Path: []byte(c.Path), Removes: c.Old.IsFile() && !c.New.IsFile(), Writes: c.New.IsFile(), IsSubmodule: c.New.IsSubmodule()}
		obstacle := p.obstacleAbove(c.Path)
		info, err := os.Lstat(p.abs(c.Path))
		switch {
		case leaving[obstacle]:
		case obstacle != "":
			inTheWay = append(inTheWay, obstacle)
		case paths.IsMissing(err):
		case err != nil:
			return nil, err
		case info.IsDir() && c.New.IsFile():
			staying, err := p.filesUnder(c.Path, leaving)
			if err != nil {
				return nil, err
			}
			inTheWay = append(inTheWay, staying...)
		case info.IsDir():
		case c.Old.IsFile():
			change.Before = stampOf(info)
		case !p.isSameFile(info, leavingByCase[strings.ToLower(c.Path)]):
			inTheWay = append(inTheWay, c.Path)
		}
		p.Files = append(p.Files, change)
	}
	return inTheWay, nil
}

func (p *part) abs(name string) string {
	return filepath.Join(p.Checkout.Dir, filepath.FromSlash(name))
}

func (p *part) isSameFile(info fs.FileInfo, name string) bool {
	other, err := os.Lstat(p.abs(name))
	return name != "" && err == nil && os.SameFile(info, other)
}

// obstacleAbove returns the file or link that is where one of a path's folders should be, or "".
func (p *part) obstacleAbove(name string) (obstacle string) {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if info, err := os.Lstat(p.abs(dir)); err == nil && !info.IsDir() {
			obstacle = dir
		}
	}
	return obstacle
}

// filesUnder returns what keeps a folder from making way for a file.
func (p *part) filesUnder(dir string, leaving map[string]bool) (staying []string, _ error) {
	err := fs.WalkDir(os.DirFS(p.Checkout.Dir), dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !leaving[name] {
			staying = append(staying, name)
		}
		return err
	})
	return staying, err
}

// edited returns the files that no longer hold their old content. It asks git with an index
// of only those, which costs little in a large checkout, and heeds no --assume-unchanged.
func (p *part) edited(ctx context.Context, g git.Git, changes []git.TreeChange) ([]string, error) {
	var old []git.TreeChange
	for _, c := range changes {
		if c.Old.IsFile() {
			old = append(old, git.TreeChange{Path: c.Path, New: c.Old})
		}
	}
	if len(old) == 0 {
		return nil, nil
	}
	g = p.git(g).WithPrivateIndex(filepath.Join(p.stageDir(), "old.index"))
	if err := g.SetInIndex(ctx, old); err != nil {
		return nil, err
	}
	// A file that has been deleted is not in the way, as git sees it too.
	return g.WithSetting("diff.autoRefreshIndex", "true").Paths(ctx, "diff", "--name-only", "-z", "--no-renames", "--no-ext-diff", "--diff-filter=d", "--")
}

// staged returns the paths at which the index has something of its own that the changes would replace.
func (p *part) staged(ctx context.Context, g git.Git, changes []git.TreeChange) ([]string, error) {
	own, err := p.onDraft(g).Paths(ctx, "diff-index", "--cached", "--name-only", "-z", "--no-renames",
		"--ignore-submodules=none", "--ita-invisible-in-index", p.Checkout.Index.From, "--")
	changed, folders := map[string]bool{}, map[string]bool{}
	for _, c := range changes {
		changed[c.Path] = true
		for dir := path.Dir(c.Path); dir != "."; dir = path.Dir(dir) {
			folders[dir] = true
		}
	}
	isSafe := func(name string) bool {
		for above := name; above != "."; above = path.Dir(above) {
			if changed[above] {
				return false
			}
		}
		return !folders[name]
	}
	return slices.DeleteFunc(own, isSafe), err
}
