// Package move moves branches, each together with its checkout's index and files: all
// or none, also under `kill -9`. It never overwrites what git does not have.
//
// Everything is first checked and staged, under the index's lock. Moving the first
// branch is the commit point, and after that only renames are left to do.
package move

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/base/atomicfile"
	"github.com/recoup/recoup/internal/base/failpoint"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/base/keylock"
	"github.com/recoup/recoup/internal/host/git"
)

const formatVersion = 1

// Move takes one branch from one commit to another.
type Move struct {
	CommonDir string `json:"common_dir"`
	Ref       string `json:"ref"`
	From      string `json:"from"`
	To        string `json:"to"`
	// Reason is for the reflog.
	Reason string `json:"reason"`
	// Checkout is nil if the branch is checked out nowhere.
	Checkout *Checkout `json:"checkout,omitempty"`
}

// Checkout is where a branch is checked out, and what is to change there.
type Checkout struct {
	Dir    string `json:"dir"`
	GitDir string `json:"git_dir"`
	// Only the paths at which each pair of trees differs are looked at, or changed.
	Files Trees `json:"files"`
	Index Trees `json:"index"`
}

// Trees are what something is to have before, and after.
type Trees struct {
	From, To string
}

// ErrStale means that a branch has moved, or its checkout has been switched, since the move was planned.
var ErrStale = errors.New("the branch has moved meanwhile")

// Mover makes moves, and keeps a journal of those that are under way.
type Mover struct {
	dir      string
	byBranch keylock.Locks
}

// Open returns a mover whose journal is in dir, once it has settled the moves that a crash cut short.
func Open(ctx context.Context, dir string, g git.Git) (*Mover, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	names, err := os.ReadDir(dir)
	for _, name := range names {
		// One repository that cannot be written to must not keep the host from serving the rest.
		if err := settleFile(ctx, g, filepath.Join(dir, name.Name())); err != nil {
			slog.ErrorContext(ctx, "could not settle a sync or a landing that was cut short", "error", err)
		}
	}
	return &Mover{dir: dir}, err
}

// journal is the record of some moves that belong together.
type journal struct {
	Parts []*part `json:"parts"`
	// Ready is set once every part is staged. Until then no branch has moved.
	Ready bool `json:"ready"`

	file string
}

func (j *journal) save() error {
	defer failpoint.Around("move: write the journal")()
	return atomicfile.Save(j.file, formatVersion, j)
}

// Do makes the moves. It returns the files that it could not bring along, because they
// changed or could not be written in the moment after the check. With an error, nothing has moved.
func (m *Mover) Do(ctx context.Context, g git.Git, moves []Move) (leftBehind []string, err error) {
	id := ids.New()
	j := &journal{file: filepath.Join(m.dir, id)}
	var branches []string
	for _, move := range moves {
		j.Parts = append(j.Parts, &part{Move: move, ID: id})
		branches = append(branches, move.CommonDir+"\x00"+move.Ref)
	}
	slices.Sort(branches)
	for _, branch := range slices.Compact(branches) {
		unlock, err := m.byBranch.Lock(ctx, branch)
		if err != nil {
			return nil, err
		}
		defer unlock()
	}

	err = j.prepare(ctx, g)
	// From here on it ends made or not begun, whoever cancels it.
	ctx = context.WithoutCancel(ctx)
	if err == nil {
		err = j.Parts[0].moveBranch(ctx, g)
	}
	if err != nil {
		return nil, errors.Join(err, j.cleanUp(ctx))
	}
	return j.finish(ctx, g)
}

func (j *journal) prepare(ctx context.Context, g git.Git) error {
	if err := j.save(); err != nil {
		return err
	}
	for _, p := range j.Parts {
		if err := p.prepare(ctx, g); err != nil {
			return err
		}
	}
	j.Ready = true
	return j.save()
}

// finish does all that follows the commit point. It can be repeated.
func (j *journal) finish(ctx context.Context, g git.Git) (leftBehind []string, _ error) {
	var failure error
	for i, p := range j.Parts {
		if i > 0 {
			if err := p.moveBranch(ctx, g); err != nil {
				failure = errors.Join(failure, &PartialError{Moved: j.Parts[0].CommonDir, Stuck: p.CommonDir, Cause: err})
				continue
			}
		}
		left, err := p.bringCheckout(ctx, g)
		if err != nil {
			// The journal stays, and the next start finishes it.
			return nil, fmt.Errorf("%s has moved, but the index of %s could not be replaced (%v); run `recoup daemon stop`, and Recoup tries again when it starts",
				p.Ref, p.Checkout.Dir, err.Error())
		}
		leftBehind = append(leftBehind, left...)
	}
	return leftBehind, errors.Join(failure, j.cleanUp(ctx))
}

// PartialError means that a branch refused to move after another had, as it does if a hook objects.
type PartialError struct {
	Moved, Stuck string
	Cause        error
}

func (e *PartialError) Error() string {
	return fmt.Sprintf("the branch in %s has moved, but the one in %s could not: %s", e.Moved, e.Stuck, git.Reason(e.Cause))
}

// cleanUp takes away the staged files and the locks, and last the journal.
func (j *journal) cleanUp(ctx context.Context) (err error) {
	for _, p := range j.Parts {
		err = errors.Join(err, p.cleanUp(ctx))
	}
	if err != nil {
		return err
	}
	defer failpoint.Around("move: remove the journal")()
	return os.RemoveAll(j.file)
}

// settleFile finishes the moves of a journal if they had passed their commit point, and else drops them.
func settleFile(ctx context.Context, g git.Git, file string) error {
	if strings.HasPrefix(filepath.Base(file), ".") {
		return os.Remove(file) // It was never written whole.
	}
	j, err := atomicfile.Load[journal](file, formatVersion)
	if err != nil {
		return err
	}
	j.file = file
	for _, p := range j.Parts {
		if err := p.clearRefLocks(); err != nil {
			return err
		}
	}
	if !j.Ready || !j.Parts[0].hasMoved(ctx, g) {
		return j.cleanUp(ctx)
	}
	for _, p := range j.Parts {
		if err := p.resume(ctx, g); err != nil {
			return errors.Join(err, p.unlockIndex()) // The journal stays, and the next start takes the lock again.
		}
	}
	left, err := j.finish(ctx, g)
	if len(left) > 0 {
		slog.WarnContext(ctx, "a sync or a landing was finished, but for files that have changed since it was cut short", "files", left)
	}
	return err
}
