// Package gateoutput keeps track of the ignored files that a task's gate has built.
// They can be built again, so removing the task does not count them as lost.
package gateoutput

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/recoup/recoup/internal/base/atomicfile"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/services/executor/internal/layout"
)

const formatVersion = 1

// file is an ignored file as it is at one moment.
type file struct {
	path    string
	version version
}

// version tells a file's contents apart without reading them.
type version struct {
	size, modified int64
}

// A stamp stands for one version of one file. A build can have a hundred
// thousand files, which is why their names are not kept.
type stamp uint64

func (f file) stamp() stamp {
	sum := fnv.New64a()
	fmt.Fprintln(sum, f.path, f.version.size, f.version.modified)
	return stamp(sum.Sum64())
}

// Table holds the records of one host.
type Table struct {
	dir     string
	layouts *layout.Table
}

// Open returns the table in dir.
func Open(dir string, layouts *layout.Table) (*Table, error) {
	return &Table{dir: dir, layouts: layouts}, os.MkdirAll(dir, 0o700)
}

func (t *Table) path(workspaceID string) string { return filepath.Join(t.dir, workspaceID+".json") }

// Watch is called before a gate runs in a workspace, and the function that it returns
// after. A file is the gate's if it appears in between, or was the gate's until then.
// Whatever goes wrong here only leaves files to count as the user's, so nothing is reported.
func (t *Table) Watch(ctx context.Context, g git.Git, workspaceID string) (done func()) {
	before, known, err := t.listIgnored(ctx, g, workspaceID)
	if err != nil {
		return func() {}
	}
	usersPaths, usersVersions := map[string]bool{}, map[version]bool{}
	for _, entry := range before {
		for _, f := range entry.files {
			if !known[f.stamp()] {
				usersPaths[f.path], usersVersions[f.version] = true, true
			}
		}
	}
	return func() {
		after, _, err := t.listIgnored(context.WithoutCancel(ctx), g, workspaceID)
		if err != nil {
			return
		}
		var built []stamp
		for _, entry := range after {
			for _, f := range entry.files {
				// A file of the user's stays theirs when the gate rewrites it, or moves it.
				if known[f.stamp()] || !usersPaths[f.path] && !usersVersions[f.version] {
					built = append(built, f.stamp())
				}
			}
		}
		if len(built)+len(known) > 0 {
			_ = atomicfile.Save(t.path(workspaceID), formatVersion, built)
		}
	}
}

// List returns the ignored files and folders that hold only what the gate built, as it left it.
func (t *Table) List(ctx context.Context, g git.Git, workspaceID string) (paths []string, err error) {
	entries, known, err := t.listIgnored(ctx, g, workspaceID)
	for _, entry := range entries {
		if !slices.ContainsFunc(entry.files, func(f file) bool { return !known[f.stamp()] }) {
			paths = append(paths, entry.path)
		}
	}
	return paths, err
}

// Forget drops a workspace's record. The id must be one that has had a layout.
func (t *Table) Forget(workspaceID string) error { return os.RemoveAll(t.path(workspaceID)) }

// ignoredEntry is a file or a folder that git ignores, with each file at or below it.
type ignoredEntry struct {
	path  string
	files []file
}

// listIgnored returns what is ignored in a workspace's worktrees now, and the stamps of what the gate last left.
func (t *Table) listIgnored(ctx context.Context, g git.Git, workspaceID string) (entries []ignoredEntry, known map[stamp]bool, err error) {
	l, err := t.layouts.Find(workspaceID)
	if err != nil {
		return nil, nil, err
	}
	stamps, err := atomicfile.Load[[]stamp](t.path(workspaceID), formatVersion)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	known = map[stamp]bool{}
	for _, stamp := range stamps {
		known[stamp] = true
	}
	for _, source := range l.Sources {
		// A link leads to the user's own files, which are never removed.
		if source.Entry != source.Root {
			continue
		}
		names, err := g.In(source.Root).With("GIT_CEILING_DIRECTORIES=" + filepath.Dir(source.Root)).Ignored(ctx)
		if err != nil {
			return nil, nil, err
		}
		for _, name := range names {
			entry, err := readEntry(filepath.Join(source.Root, name))
			if err != nil {
				return nil, nil, err
			}
			entries = append(entries, entry)
		}
	}
	return entries, known, nil
}

func readEntry(top string) (ignoredEntry, error) {
	entry := ignoredEntry{path: top}
	err := filepath.Walk(top, func(path string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			entry.files = append(entry.files, file{path: path, version: version{size: info.Size(), modified: info.ModTime().UnixNano()}})
		}
		return err
	})
	return entry, err
}
