package repo

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/recoup/recoup/services/executor/internal/tree"
)

// The names of the empty blob under SHA-1 and SHA-256.
const (
	emptyBlob1   = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
	emptyBlob256 = "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813"
)

// Listing is what an index holds.
type Listing struct {
	stamp tree.Stamp
	// names has, for each directory with anything tracked in it, the names that are or lead to that.
	names map[string][]string
	// unusual are the conflicts and the flags.
	unusual []indexRow
	// hasEmpty is set if an entry may be one that is only intended to be added.
	hasEmpty bool
}

// Tracked returns, in order, the names in a directory that are tracked or hold something
// that is. The root is "".
func (l *Listing) Tracked(dir string) []string { return l.names[dir] }

// List reads the index, unless it is still as last has it. last may be nil.
func (r Repo) List(ctx context.Context, last *Listing) (*Listing, error) {
	l := &Listing{names: map[string][]string{}}
	if info, err := os.Lstat(filepath.Join(r.GitDir, "index")); err == nil {
		l.stamp = tree.StampOf(info).Settled(time.Now())
	}
	if last != nil && last.stamp.ProvesUnchanged(l.stamp) {
		return last, nil
	}
	entries, err := r.git.Text(ctx, "ls-files", "--stage", "-v", "-z")
	if err != nil {
		return nil, err
	}
	for entry := range strings.SplitSeq(entries, "\x00") {
		if entry != "" {
			l.add(entry)
		}
	}
	// Git sorts a directory as if its name ended in a slash.
	for _, names := range l.names {
		slices.Sort(names)
	}
	return l, nil
}

// add takes an entry as in "H 100644 ID 0\tPATH".
func (l *Listing) add(entry string) {
	facts, p, _ := strings.Cut(entry, "\t")
	tag, mode, id, stage := facts[0], facts[2:8], facts[9:len(facts)-2], facts[len(facts)-1:]
	l.track(p)
	l.hasEmpty = l.hasEmpty || isEmptyBlob(id)
	if stage != "0" {
		l.unusual = append(l.unusual, indexRow{kind: staged, path: p, mode: mode, id: id, stage: stage})
		return
	}
	if tag == 'S' || tag == 's' {
		l.unusual = append(l.unusual, indexRow{kind: skipWorktree, path: p})
	}
	if tag == 'h' || tag == 's' {
		l.unusual = append(l.unusual, indexRow{kind: assumeUnchanged, path: p})
	}
}

func isEmptyBlob(id string) bool { return id == emptyBlob1 || id == emptyBlob256 }

func (l *Listing) track(p string) {
	dir, name := splitPath(p)
	names := l.names[dir]
	if names == nil && dir != "" {
		l.track(dir)
	}
	l.names[dir] = append(names, name)
}

func splitPath(p string) (dir, name string) {
	slash := strings.LastIndexByte(p, '/')
	return p[:max(slash, 0)], p[slash+1:]
}

// Committed returns a test for the files that git takes to be just as HEAD has them.
func (r Repo) Committed(ctx context.Context, l *Listing, head string) (func(path string) bool, error) {
	modified, err := r.git.Paths(ctx, "diff-index", "--name-only", "-z", "--no-renames", "--ignore-submodules=all", head, "--")
	if err != nil {
		return nil, err
	}
	doubtful := tree.Set{}
	for _, p := range modified {
		doubtful[p] = true
	}
	for _, row := range l.unusual {
		doubtful[row.path] = true
	}
	return func(p string) bool {
		dir, name := splitPath(p)
		_, tracked := slices.BinarySearch(l.names[dir], name)
		return tracked && !doubtful[p]
	}, nil
}

// CheckOutFiles writes some files of a commit into dir, as a checkout would.
func (r Repo) CheckOutFiles(ctx context.Context, commit string, paths []string, dir string) error {
	return r.git.CheckOutFiles(ctx, commit, paths, dir)
}
