// Package taskroot makes, checks and removes the directories that hold a task's sources.
package taskroot

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/recoup/recoup/internal/base/atomicfile"
	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/base/keylock"
	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/base/rmtree"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/repository"
	"github.com/recoup/recoup/services/materializer/internal/worktree"
)

const (
	// markerName is the manifest's file. It also proves whose the root is.
	markerName    = sources.RootMarker
	formatVersion = 1
)

// Roots is the directory that holds every task root on a host.
type Roots struct {
	dir   string
	repos repository.Store
	procs *proc.Supervisor

	byTask keylock.Locks
	// claimedBranches maps a branchClaim to the stage that is about to make that branch.
	claimedBranches sync.Map
	// readySpares maps a task's id to its readySpare.
	readySpares sync.Map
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

	// Stage is the id of the stage that is adding, restoring or repointing the entry.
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
	// slug is the first words of the task's title.
	slug string
	op   *operation.Op
	git  git.Git
}

// with runs work on a task's root, which it makes if there is none. One that is
// left with nothing in it goes again.
func (r *Roots) with(ctx context.Context, op *operation.Op, owner *pb.Owner, work func(*root) error) error {
	rt, unlock, err := r.lock(ctx, op, owner)
	if err != nil {
		return err
	}
	defer unlock()
	if err := rt.claim(); err != nil {
		return err
	}
	err = work(rt)
	return errors.Join(err, rt.removeIfEmpty())
}

// lock returns a task's root, which has yet to be claimed.
func (r *Roots) lock(ctx context.Context, op *operation.Op, owner *pb.Owner) (rt *root, unlock func(), err error) {
	if err := ids.Check("task_id", owner.GetTaskId()); err != nil {
		return nil, nil, err
	}
	if unlock, err = r.byTask.Lock(ctx, owner.GetTaskId()); err != nil {
		return nil, nil, err
	}
	name := ids.Short(owner.GetTaskId())
	if !owner.GetFromSpare() {
		name = slug(owner.GetTitle()) + "-" + name
	}
	return &root{
		Roots:    r,
		manifest: manifest{TaskID: owner.GetTaskId()},
		dir:      filepath.Join(r.dir, name),
		slug:     slug(owner.GetTitle()),
		op:       op,
		git:      git.New(r.procs, op.Env, ""),
	}, unlock, nil
}

// removeIfEmpty removes a root that holds only Recoup's own records.
func (rt *root) removeIfEmpty() error {
	unknown, err := rt.unknown()
	if err != nil || len(unknown) > 0 || len(rt.Entries) > 0 {
		return nil
	}
	return rmtree.Remove(context.Background(), rt.dir)
}

func conflict(path, what string) error {
	return apierr.Fault(apierr.WorkspaceConflict, nil, "%s %s, so nothing was changed; move it away", path, what)
}

func (rt *root) marker() string { return filepath.Join(rt.dir, markerName) }

func (rt *root) save() error { return atomicfile.Save(rt.marker(), formatVersion, rt.manifest) }

var ownNames = []string{markerName, gitConfigName, trashName}

// unknown returns the names in the root that Recoup did not put there.
func (rt *root) unknown() (names []string, err error) {
	found, err := os.ReadDir(rt.dir)
	for _, f := range found {
		if !slices.Contains(ownNames, f.Name()) && !slices.ContainsFunc(rt.Entries, func(e *entry) bool { return e.name() == f.Name() }) {
			names = append(names, f.Name())
		}
	}
	return names, err
}

func (e *entry) name() string { return filepath.Base(e.Checkout.GetPath()) }

// adopt takes what launch has learnt of the task's branch since the entry was written.
func (e *entry) adopt(source *pb.Source) {
	k := source.GetCheckout()
	if e.Worktree == nil || k.GetBranch() == "" {
		return
	}
	e.Checkout.Branch, e.Checkout.RemoteBranch = k.GetBranch(), k.GetRemoteBranch()
	e.Checkout.BranchTip, e.Checkout.MergeBase = k.GetBranchTip(), k.GetMergeBase()
	e.Worktree.Branch = k.GetBranch()
	// A sync moves the base.
	e.Checkout.BaseBranch, e.Checkout.BaseRef, e.Checkout.BaseCommit = k.GetBaseBranch(), k.GetBaseRef(), k.GetBaseCommit()
	e.Worktree.BaseCommit = k.GetBaseCommit()
}

// inspect is for a caller that is about to change the worktree. It clears a lock
// that Recoup has left there, and follows a repository that has moved.
func (rt *root) inspect(ctx context.Context, e *entry) (worktree.State, error) {
	if err := e.Worktree.ClearOwnLock(ctx, rt.git, rt.op); err != nil {
		return worktree.State{}, err
	}
	state, err := e.Worktree.Inspect(ctx, rt.git, e.Checkout)
	if err != nil || state.CommonDir == "" || state.CommonDir == e.Worktree.CommonDir {
		return state, err
	}
	e.Worktree.CommonDir = state.CommonDir
	return state, rt.save()
}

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
