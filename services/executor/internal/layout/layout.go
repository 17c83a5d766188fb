// Package layout keeps each workspace's directory and sources, which bound what
// an agent, or a caller of the API, may touch.
package layout

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/base/atomicfile"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/model/apierr"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
)

const formatVersion = 1

// Layout is one workspace. Its paths are canonical.
type Layout struct {
	Directory string   `json:"directory"`
	Sources   []Source `json:"sources"`
	// GitConfig is a file of git settings for the agent. It need not exist.
	GitConfig string `json:"git_config,omitempty"`
}

// Source is a repository or a folder.
type Source struct {
	ID string `json:"id"`
	// Entry is its place in the task's root, and Root where that leads.
	Entry string `json:"entry"`
	Root  string `json:"root"`
	// BaseCommit is empty for a folder.
	BaseCommit string `json:"base_commit,omitempty"`
	// MergeBase is where the work last met its base, if that is known.
	MergeBase string `json:"merge_base,omitempty"`
	// Branch is the task's own. Only a worktree has one.
	Branch string `json:"branch,omitempty"`
}

// Worktrees returns the sources that are the task's own, and not links to the user's.
func (l Layout) Worktrees() []Source {
	return slices.DeleteFunc(slices.Clone(l.Sources), func(s Source) bool { return s.Branch == "" })
}

// Of returns the layout of a workspace that is one directory.
func Of(dir string) Layout { return Layout{Directory: dir, Sources: []Source{{Entry: dir, Root: dir}}} }

// Locate returns the source that a path really leads into, and the path within
// that. Nothing may be written to git's own files: a hook or a setting there
// would run commands.
func (l Layout) Locate(path string, write bool) (root, rel string, ok bool) {
	if strings.HasPrefix(path, "~") {
		return "", "", false
	}
	// After a link, ".." does not lead where the text says, so only leading ones are taken.
	dir, parts := l.Directory, strings.Split(filepath.ToSlash(path), "/")
	for ; len(parts) > 0 && parts[0] == ".."; parts = parts[1:] {
		dir = filepath.Dir(dir)
	}
	if slices.Contains(parts, "..") {
		return "", "", false
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, filepath.Join(parts...))
	}
	path, err := paths.Canonical(path)
	if err != nil {
		return "", "", false
	}
	for _, s := range l.Sources {
		if rel, err := filepath.Rel(s.Root, path); err == nil && filepath.IsLocal(rel) {
			return s.Root, rel, !write || rel != "." && !paths.InGit(rel)
		}
	}
	return path, ".", path == l.Directory && !write
}

// Table holds the layouts of one host.
type Table struct {
	dir string
}

// Open returns the table in dir.
func Open(dir string) (*Table, error) { return &Table{dir}, os.MkdirAll(dir, 0o700) }

func (t *Table) path(id string) string { return filepath.Join(t.dir, id+".json") }

// Find returns a workspace's layout.
func (t *Table) Find(id string) (Layout, error) {
	if err := ids.Check("workspace_id", id); err != nil {
		return Layout{}, err
	}
	l, err := atomicfile.Load[Layout](t.path(id), formatVersion)
	if errors.Is(err, fs.ErrNotExist) {
		err = apierr.New(apierr.NotFound, "the task has no workspace yet; let it launch first")
	}
	return l, err
}

// IDs lists the workspaces that have a layout.
func (t *Table) IDs() (workspaceIDs []string, err error) {
	entries, err := os.ReadDir(t.dir)
	for _, entry := range entries {
		if id, ok := strings.CutSuffix(entry.Name(), ".json"); ok {
			workspaceIDs = append(workspaceIDs, id)
		}
	}
	return workspaceIDs, err
}

// Adopt replaces a workspace's layout, or with nil forgets it.
func (t *Table) Adopt(id string, given *executorv1.Layout) error {
	if err := ids.Check("workspace_id", id); err != nil {
		return err
	} else if given == nil {
		return os.RemoveAll(t.path(id))
	}
	var failure error
	canonical := func(path string) string {
		resolved, err := filepath.EvalSymlinks(path)
		if err != nil && !paths.IsMissing(err) {
			failure = apierr.Fault(apierr.Generic, nil, "%s cannot be read (%v)", path, err)
		} else if err != nil || !filepath.IsAbs(path) {
			failure = apierr.Fault(apierr.SourceMissing, nil, "%s is not there to be adopted; put it back", path)
		}
		return resolved
	}
	l := Layout{Directory: canonical(given.GetDirectory()), GitConfig: given.GetGitConfig()}
	for _, s := range given.GetSources() {
		l.Sources = append(l.Sources, Source{
			ID:         s.GetSourceId(),
			Entry:      s.GetEntry(),
			Root:       canonical(s.GetPath()),
			BaseCommit: s.GetBaseCommit(),
			MergeBase:  s.GetMergeBase(),
			Branch:     s.GetBranch(),
		})
	}
	if old, _ := t.Find(id); failure != nil || reflect.DeepEqual(old, l) {
		return failure
	}
	return atomicfile.Save(t.path(id), formatVersion, l)
}
