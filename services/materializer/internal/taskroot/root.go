// Package taskroot makes and checks the directories that hold a task's sources.
package taskroot

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/apierr"
	"github.com/recoup/recoup/internal/atomicfile"
	"github.com/recoup/recoup/internal/ids"
	"github.com/recoup/recoup/services/materializer/internal/worktree"
)

const (
	// markerName is the manifest's file. It also proves whose the root is.
	markerName    = ".recoup-task.json"
	formatVersion = 1
)

// Roots is the directory that holds every task root on a host.
type Roots struct {
	dir string
}

// Open makes the directory if need be.
func Open(dir string) (*Roots, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	dir, err := filepath.EvalSymlinks(dir)
	return &Roots{dir: dir}, err
}

type manifest struct {
	TaskID  string  `json:"task_id"`
	Entries []entry `json:"entries"`
}

type entry struct {
	SourceID string            `json:"source_id"`
	Worktree worktree.Worktree `json:"worktree"`
	// Staged is set before the worktree is made, and cleared once the whole
	// call has succeeded. Nobody has worked in a staged worktree, so it is safe
	// to remove, also after a crash.
	Staged bool `json:"staged,omitempty"`
}

type root struct {
	dir string
	manifest
}

// claim returns a task's root, which it makes if there is none.
func (r *Roots) claim(taskID, title string) (*root, error) {
	if err := ids.Check("task_id", taskID); err != nil {
		return nil, err
	}
	rt := &root{dir: filepath.Join(r.dir, slug(title)+"-"+ids.Short(taskID)), manifest: manifest{TaskID: taskID}}
	if err := os.Mkdir(rt.dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	if info, err := os.Lstat(rt.dir); err != nil {
		return nil, err
	} else if !info.IsDir() {
		return nil, rt.conflict("is a link or a file")
	}

	info, err := os.Lstat(rt.marker())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		// A crash can leave the root without its marker, but then also empty.
		entries, err := os.ReadDir(rt.dir)
		if err == nil && slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !strings.HasPrefix(e.Name(), "."+markerName) }) {
			err = rt.conflict("holds files but no sign that Recoup made it")
		}
		return rt, err
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, rt.conflict("has a marker that is not a plain file")
	}
	if rt.manifest, err = atomicfile.Load[manifest](rt.marker(), formatVersion); err != nil {
		return nil, err
	}
	if rt.TaskID != taskID {
		return nil, rt.conflict("belongs to task " + rt.TaskID)
	}
	return rt, nil
}

func (rt *root) conflict(what string) error {
	return apierr.Fault(apierr.WorkspaceConflict, nil, "%s %s, so nothing was changed; move it away and try again", rt.dir, what)
}

func (rt *root) marker() string { return filepath.Join(rt.dir, markerName) }

func (rt *root) save() error { return atomicfile.Save(rt.marker(), formatVersion, rt.manifest) }

// freeName returns a name for a source that no other entry has, in any letter case.
func (rt *root) freeName(repository string) (string, error) {
	entries, err := os.ReadDir(rt.dir)
	base := strings.TrimLeft(strings.TrimSuffix(filepath.Base(repository), ".git"), ".-/\\")
	if base == "" {
		base = "repository"
	}
	name := base
	for n := 2; slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return strings.EqualFold(e.Name(), name) }); n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	return name, err
}

var slugWord = regexp.MustCompile(`[a-z0-9]+`)

// slug returns the first words of a title, fit for a directory and a branch.
func slug(title string) string {
	const maxLen = 32
	var s string
	for _, word := range slugWord.FindAllString(strings.ToLower(title), -1) {
		if len(s)+1+len(word) > maxLen {
			break
		}
		s += "-" + word
	}
	if s == "" {
		return "task"
	}
	return s[1:]
}
