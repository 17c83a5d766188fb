package repo

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/recoup/recoup/internal/host/treecopy"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// The names of the empty blob under SHA-1 and SHA-256.
const (
	emptyBlob1   = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
	emptyBlob256 = "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813"
)

// Listing is what an index holds.
type Listing struct {
	version indexVersion
	// names has, for each directory with anything tracked in it, the names that are or lead to that.
	names map[string][]string
	// unusual are the conflicts and the flags.
	unusual []indexRow
	// hasEmpty is set if an entry may be one that is only intended to be added.
	hasEmpty bool
	entries  int
}

// Len counts the entries.
func (l *Listing) Len() int { return l.entries }

// indexVersion tells one state of an index from any other. The zero version says nothing.
type indexVersion struct {
	stamp tree.Stamp
	// checksum is the end of the file. Under index.skipHash it is all zeros.
	checksum [20]byte
}

func (r Repo) indexVersion() (v indexVersion) {
	file, err := os.OpenFile(filepath.Join(r.GitDir, "index"), tree.ReadFlags, 0)
	if err != nil {
		return v
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return v
	}
	v.stamp = tree.StampOf(info)
	// Without a checksum, a stamp proves nothing until it has settled.
	if _, err := file.ReadAt(v.checksum[:], info.Size()-int64(len(v.checksum))); err != nil || v.checksum == [20]byte{} {
		return indexVersion{stamp: v.stamp.Settled(time.Now())}
	}
	return v
}

// Tracked returns, in order, the names in a directory that are tracked or hold something
// that is. The root is "".
func (l *Listing) Tracked(dir string) []string { return l.names[dir] }

// List reads the index, unless it is still as last has it. last may be nil.
func (r Repo) List(ctx context.Context, last *Listing) (*Listing, error) {
	l := &Listing{names: map[string][]string{}, version: r.indexVersion()}
	if last != nil && last.version != (indexVersion{}) && last.version == l.version {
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
	l.entries++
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

// Committed returns a test for the files that a checkout of HEAD would bring back. It needs an empty directory to work in.
//
// Git would read every file that was written in the same second as the index, which after a checkout
// is most of them. So it is given a copy of the index with a later date, and what it might then miss
// is caught here by the finer clock of the file's stamp.
func (r Repo) Committed(ctx context.Context, l *Listing, head, work string) (func(path string, seen tree.Stamp) bool, error) {
	index, later := filepath.Join(work, "index"), time.Now().Add(time.Minute)
	if err := treecopy.File(filepath.Join(r.GitDir, "index"), index); err != nil {
		return nil, err
	}
	written, err := os.Stat(index) // The copy has the original's date.
	if err != nil {
		return nil, err
	}
	if err := os.Chtimes(index, later, later); err != nil {
		return nil, err
	}
	modified, err := r.git.WithPrivateIndex(index).Paths(ctx, "diff-index", "--name-only", "-z", "--no-renames", "--ignore-submodules=all", head, "--")
	if err != nil {
		return nil, err
	}
	// A filter may not give the same bytes again, as when a set-up has fetched what LFS skipped.
	filtered, err := r.git.Paths(ctx, "ls-files", "-z", "--", ".", ":(exclude,attr:!filter)")
	if err != nil {
		return nil, err
	}
	doubtful := tree.Set{}
	for _, p := range slices.Concat(modified, filtered) {
		doubtful[p] = true
	}
	for _, row := range l.unusual {
		doubtful[row.path] = true
	}
	return func(p string, seen tree.Stamp) bool {
		dir, name := splitPath(p)
		_, tracked := slices.BinarySearch(l.names[dir], name)
		return tracked && !doubtful[p] && seen.Changed < written.ModTime().UnixNano()
	}, nil
}

// CheckOutFiles writes some files of a commit into dir, as a checkout would.
func (r Repo) CheckOutFiles(ctx context.Context, commit string, paths []string, dir string) error {
	return r.git.CheckOutFiles(ctx, commit, paths, dir)
}
