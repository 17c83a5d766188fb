package repo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/base/atomicfile"
	"github.com/recoup/recoup/internal/base/failpoint"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/services/executor/internal/checkpoint/rows"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
)

// rowKind is a way in which an index can differ from HEAD. The values are stored.
type rowKind string

const (
	// removed takes HEAD's entry away, whether or not other rows put any in its place.
	removed         rowKind = "removed"
	staged          rowKind = "staged"
	intentToAdd     rowKind = "intent-to-add"
	assumeUnchanged rowKind = "assume-unchanged"
	skipWorktree    rowKind = "skip-worktree"
)

const (
	modeAbsent     = "000000"
	modeExecutable = "100755"
	modeLink       = "120000"
	modeSubmodule  = "160000"
)

// indexRow is one difference. An index is kept as these, and not as git's file, which
// is large and changes with every `git status`.
type indexRow struct {
	kind                  rowKind
	path, mode, id, stage string
}

func putIndex(batch *blob.Batch, index []indexRow) (blob.Sum, error) {
	var fields []string
	for _, row := range index {
		fields = append(fields, string(row.kind), row.path, row.mode, row.id, row.stage)
	}
	return rows.Put(batch, fields)
}

func loadIndex(blobs *blob.Store, sum blob.Sum) (index []indexRow, err error) {
	table, err := rows.Read(blobs, sum, 5)
	for _, row := range table {
		index = append(index, indexRow{kind: rowKind(row[0]), path: row[1], mode: row[2], id: row[3], stage: row[4]})
	}
	return index, err
}

// readIndex returns how the index differs from head, which is empty before the first commit.
func (r Repo) readIndex(ctx context.Context, l *Listing, head string) (index []indexRow, err error) {
	if head == "" {
		if head, err = r.git.Text(ctx, "hash-object", "-t", "tree", "--stdin"); err != nil {
			return nil, err
		}
	}
	differences, err := r.diffIndex(ctx, head, "--ita-invisible-in-index")
	if err != nil {
		return nil, err
	}
	for _, row := range differences {
		index = append(index, indexRow{kind: removed, path: row.path, id: row.id})
		if row.mode != modeAbsent {
			index = append(index, row)
		}
	}
	if l.hasEmpty {
		intended, err := r.intended(ctx, head, differences)
		if err != nil {
			return nil, err
		}
		index = append(index, intended...)
	}
	return append(index, l.unusual...), nil
}

// intended returns the entries of `git add --intent-to-add`, which no listing shows.
// They are the empty files that a diff has only if it is asked for them.
func (r Repo) intended(ctx context.Context, head string, without []indexRow) (index []indexRow, err error) {
	with, err := r.diffIndex(ctx, head, "--ita-visible-in-index")
	ordinary := map[indexRow]bool{}
	for _, row := range without {
		ordinary[row] = true
	}
	for _, row := range with {
		if isEmptyBlob(row.id) && !ordinary[row] {
			index = append(index, indexRow{kind: intentToAdd, path: row.path, mode: row.mode})
		}
	}
	return index, err
}

// diffIndex returns the index's side of each difference from a commit. A conflict is absent there.
func (r Repo) diffIndex(ctx context.Context, head, option string) (differences []indexRow, err error) {
	fields, err := r.git.Paths(ctx, "diff-index", "--cached", "--raw", "-z", "--no-abbrev", "--no-renames", "--ignore-submodules=none", option, head, "--")
	if err != nil {
		return nil, err
	}
	for pair := range slices.Chunk(fields, 2) {
		facts := strings.Fields(pair[0]) // The two modes, the two ids and a letter.
		differences = append(differences, indexRow{kind: staged, path: pair[1], mode: facts[1], id: facts[3], stage: "0"})
	}
	return differences, nil
}

// buildIndex writes an index, but for its flags, to work/index. It returns a Git that uses it.
func (r Repo) buildIndex(ctx context.Context, head string, index []indexRow, work string) (git.Git, error) {
	g := r.git.WithPrivateIndex(filepath.Join(work, "index"))
	if err := g.Run(ctx, "read-tree", cmp.Or(head, "--empty")); err != nil {
		return g, err
	}
	var removals, entries strings.Builder
	for _, row := range index {
		switch row.kind {
		case removed:
			fmt.Fprintf(&removals, "0 %s\t%s\x00", strings.Repeat("0", len(row.id)), row.path)
		case staged:
			fmt.Fprintf(&entries, "%s %s %s\t%s\x00", row.mode, row.id, row.stage, row.path)
		}
	}
	if err := g.Pipe(ctx, strings.NewReader(removals.String()+entries.String()), nil, "update-index", "-z", "--index-info"); err != nil {
		return g, err
	}
	return g, addIntended(ctx, g, index, filepath.Join(work, "intended"))
}

// addIntended shows git stand-ins in dir, since it takes an intent only for a file that is there.
func addIntended(ctx context.Context, g git.Git, index []indexRow, dir string) error {
	var paths []string
	for _, row := range index {
		if row.kind != intentToAdd {
			continue
		}
		paths = append(paths, ":(literal)"+row.path)
		if err := makeStandIn(filepath.Join(dir, row.path), row.mode); err != nil {
			return err
		}
	}
	if len(paths) == 0 {
		return nil
	}
	return g.In(dir).With("GIT_WORK_TREE="+dir).Pipe(ctx, strings.NewReader(strings.Join(paths, "\x00")), nil,
		"add", "--intent-to-add", "--force", "--pathspec-from-file=-", "--pathspec-file-nul")
}

func makeStandIn(file, mode string) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	switch mode {
	case modeLink:
		return os.Symlink("nowhere", file)
	case modeExecutable:
		return os.WriteFile(file, nil, 0o700)
	}
	return os.WriteFile(file, nil, 0o600)
}

func pathsOf(index []indexRow, kind rowKind) (paths []string) {
	for _, row := range index {
		if row.kind == kind {
			paths = append(paths, row.path)
		}
	}
	return paths
}

func setFlag(ctx context.Context, g git.Git, flag rowKind, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	return g.Pipe(ctx, strings.NewReader(strings.Join(paths, "\x00")), nil, "update-index", "-z", "--"+string(flag), "--stdin")
}

// restoreIndex replaces the index in one step. The files must be in place already.
func (r Repo) restoreIndex(ctx context.Context, blobs *blob.Store, want State, work string) error {
	index, err := loadIndex(blobs, want.Index)
	if err != nil {
		return err
	}
	g, err := r.buildIndex(ctx, want.Head, index, work)
	if err != nil {
		return err
	}
	// Ignore the error: this only saves each later command from reading every file.
	_ = g.Run(ctx, "update-index", "-q", "--unmerged", "--ignore-missing", "--ignore-submodules", "--refresh")
	for _, flag := range []rowKind{assumeUnchanged, skipWorktree} {
		if err := setFlag(ctx, g, flag, pathsOf(index, flag)); err != nil {
			return err
		}
	}
	return installIndex(filepath.Join(work, "index"), filepath.Join(r.GitDir, "index"))
}

// installIndex keeps the index's time, by which git knows which entries to distrust.
func installIndex(built, file string) error {
	info, statErr := os.Stat(built)
	data, readErr := os.ReadFile(built)
	if err := errors.Join(statErr, readErr, atomicfile.Sweep(file)); err != nil {
		return err
	}
	defer failpoint.Around("rewind: replace the index")()
	if err := atomicfile.Write(file, data); err != nil {
		return err
	}
	return errors.Join(os.Chmod(file, info.Mode()), os.Chtimes(file, info.ModTime(), info.ModTime()))
}
