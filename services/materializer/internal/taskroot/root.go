// Package taskroot makes, checks and removes the directories that hold a task's sources.
package taskroot

import (
	"context"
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
	"github.com/recoup/recoup/internal/clip"
	"github.com/recoup/recoup/internal/failpoint"
	"github.com/recoup/recoup/internal/git"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/ids"
	"github.com/recoup/recoup/internal/keylock"
	"github.com/recoup/recoup/internal/proc"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/repository"
	"github.com/recoup/recoup/services/materializer/internal/worktree"
)

const (
	// markerName is the manifest's file. It also proves whose the root is.
	markerName    = ".recoup-task.json"
	formatVersion = 1
)

// Roots is the directory that holds every task root on a host.
type Roots struct {
	dir   string
	repos repository.Store
	procs *proc.Supervisor

	byTask keylock.Locks
}

// New returns the roots in dir, whose parent must be a canonical path.
func New(dir string, repos repository.Store, procs *proc.Supervisor) *Roots {
	return &Roots{dir: dir, repos: repos, procs: procs}
}

// manifest says what in a root is Recoup's. It is also the undo journal: each
// change is written here before it is made.
type manifest struct {
	TaskID  string   `json:"task_id"`
	Entries []*entry `json:"entries"`
}

// entry is one source's place in a root.
type entry struct {
	SourceID string `json:"source_id"`
	// Origin is the canonical path, or the URL, that the source came from.
	Origin string `json:"origin"`
	// Checkout is what launch is told.
	Checkout *pb.Checkout `json:"checkout"`
	// Base is what the source's own became, if it healed or was filled in.
	Base string `json:"base,omitempty"`
	// Worktree is nil for a link.
	Worktree *worktree.Worktree `json:"worktree,omitempty"`

	// Stage names the change that is adding, restoring or repointing the entry.
	// Until that is settled nobody has worked there, so undoing it is safe, also after a crash.
	Stage string `json:"stage,omitempty"`
	Undo  undo   `json:"undo,omitempty"`
	// OldTarget is where a repointed link led.
	OldTarget string `json:"old_target,omitempty"`
}

// undo is what a rollback does with an entry. The values are stored.
type undo string

const (
	undoAdd     undo = "add"
	undoRestore undo = "restore"
	undoRepoint undo = "repoint"
)

// root is a task's root, which one call has to itself.
type root struct {
	*Roots
	manifest
	dir string
	op  *operation.Op
	git git.Git
}

// with runs work on a task's root, which it makes if there is none. One that is
// left with nothing in it goes again.
func (r *Roots) with(ctx context.Context, op *operation.Op, owner *pb.Owner, work func(*root) error) error {
	if err := ids.Check("task_id", owner.GetTaskId()); err != nil {
		return err
	}
	release, err := r.byTask.Lock(ctx, owner.GetTaskId())
	if err != nil {
		return err
	}
	defer release()
	rt := &root{
		Roots: r, op: op, git: git.New(r.procs, op.Env, ""), manifest: manifest{TaskID: owner.GetTaskId()},
		dir: filepath.Join(r.dir, slug(owner.GetTitle())+"-"+ids.Short(owner.GetTaskId())),
	}
	claimed := failpoint.Around("claim root")
	if err := rt.claim(); err != nil {
		return err
	}
	claimed()
	err = work(rt)
	if unknown, listErr := rt.unknown(); listErr == nil && len(unknown) == 0 && len(rt.Entries) == 0 {
		err = errors.Join(err, os.RemoveAll(rt.dir))
	}
	return err
}

func (rt *root) claim() error {
	for _, dir := range []string{filepath.Dir(rt.dir), rt.dir} {
		// Each parent is checked before anything is made in it.
		if parent, err := filepath.EvalSymlinks(filepath.Dir(dir)); err != nil {
			return err
		} else if parent != filepath.Dir(dir) {
			return conflict(filepath.Dir(dir), "is a link, or lies behind one")
		}
		if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	if info, err := os.Lstat(rt.dir); err != nil {
		return err
	} else if !info.IsDir() {
		return conflict(rt.dir, "is a link or a file")
	}

	if err := atomicfile.Sweep(rt.marker()); err != nil {
		return err
	}
	taskID := rt.TaskID
	info, err := os.Lstat(rt.marker())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		// A crash can leave the root without its marker, but then also empty.
		unknown, err := rt.unknown()
		if len(unknown) > 0 {
			return conflict(rt.dir, "holds files but no sign that Recoup made it")
		}
		return err
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return conflict(rt.dir, "has a marker that is not a plain file")
	}
	if rt.manifest, err = atomicfile.Load[manifest](rt.marker(), formatVersion); err != nil {
		return conflict(rt.dir, fmt.Sprintf("has a marker that cannot be read (%v)", err))
	}
	if rt.TaskID != taskID {
		return conflict(rt.dir, "belongs to task "+rt.TaskID)
	}
	// The marker is within an agent's reach, and says what may be removed.
	if slices.ContainsFunc(rt.Entries, func(e *entry) bool {
		return filepath.Dir(e.Checkout.GetPath()) != rt.dir || e.Worktree != nil && e.Worktree.Path != e.Checkout.GetPath()
	}) {
		return conflict(rt.dir, "has a marker that names another place")
	}
	return nil
}

func conflict(path, what string) error {
	return apierr.Fault(apierr.WorkspaceConflict, nil, "%s %s, so nothing was changed; move it away", path, what)
}

func (rt *root) marker() string { return filepath.Join(rt.dir, markerName) }

func (rt *root) save() error { return atomicfile.Save(rt.marker(), formatVersion, rt.manifest) }

// unknown returns the names in the root that Recoup did not put there.
func (rt *root) unknown() (names []string, err error) {
	found, err := os.ReadDir(rt.dir)
	for _, f := range found {
		if f.Name() != markerName && !slices.ContainsFunc(rt.Entries, func(e *entry) bool { return e.name() == f.Name() }) {
			names = append(names, f.Name())
		}
	}
	return names, err
}

func (e *entry) name() string { return filepath.Base(e.Checkout.GetPath()) }

func (rt *root) find(sourceID string) *entry {
	if i := slices.IndexFunc(rt.Entries, func(e *entry) bool { return e.SourceID == sourceID }); i >= 0 {
		return rt.Entries[i]
	}
	return nil
}

var (
	unsafeInName = regexp.MustCompile(`[^\pL\pM\pN._ -]+`)
	// Windows has no files of these names.
	deviceName = regexp.MustCompile(`(?i)^(con|prn|aux|nul|com\d|lpt\d)(\.|$)`)
)

// freePath returns a place for a source that nothing else has, in any letter case.
func (rt *root) freePath(origin string) (string, error) {
	taken, err := rt.unknown()
	for _, e := range rt.Entries {
		taken = append(taken, e.name())
	}
	last := strings.TrimSuffix(strings.TrimRight(origin, `/\`), ".git")
	last = strings.TrimRight(last, `/\`)
	base := strings.Trim(unsafeInName.ReplaceAllString(clip.Head(last[strings.LastIndexAny(last, `/\:`)+1:], 80), "-"), ".- ")
	if base == "" || deviceName.MatchString(base) {
		base = "source"
	}
	name := base
	for n := 2; slices.ContainsFunc(taken, func(other string) bool { return strings.EqualFold(other, name) }); n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	return filepath.Join(rt.dir, name), err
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
