package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	"github.com/recoup/recoup/services/executor/internal/checkpoint/repo"
	"github.com/recoup/recoup/services/executor/internal/checkpoint/rows"
	"github.com/recoup/recoup/services/executor/internal/layout"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// planRewind takes the checkpoint of the present, and works out each worktree's way back.
// All that it changes is to give the repositories what they have lost.
func (s *Server) planRewind(ctx context.Context, op *operation.Op, w *workspace, sources []layout.Source, to goal) (rewind, error) {
	sources = slices.DeleteFunc(sources, func(source layout.Source) bool { return to.bySource[source.ID] == nil })
	req := request{env: op.Env, cause: commonv1.CheckpointCause_CHECKPOINT_CAUSE_BEFORE_REWIND, remade: slices.Clone(to.remade)}
	for _, source := range sources {
		present, err := isPresent(source.Root)
		if err != nil {
			return rewind{}, withoutCheckpoint(err)
		}
		if !present {
			req.remade = append(req.remade, source.ID)
		}
		if err := w.reconnect(source); err != nil {
			return rewind{}, err
		}
	}
	previous, present, err := s.take(ctx, w, req)
	if err != nil {
		return rewind{}, withoutCheckpoint(err)
	}
	if previous == nil {
		return rewind{}, apierr.New(apierr.Conflict, "the task has just been removed, so nothing was changed")
	}

	r := rewind{Previous: previous.Number, UndoneTurn: to.undoneTurn}
	for _, source := range sources {
		now := (&checkpoint{Worktrees: present}).find(source.ID)
		if now == nil {
			return r, apierr.New(apierr.Conflict, "%s has just been deleted, so nothing was changed; try again", source.Root)
		}
		part, err := s.planPart(ctx, op, source, *now, to)
		if moved, ok := errors.AsType[*repo.CheckedOutError](err); ok {
			return r, apierr.New(apierr.Conflict, "the task's branch %s is checked out in %s, so nothing was changed; switch that checkout to another branch", source.Branch, moved.Checkout)
		} else if errors.Is(err, errMovedOn) {
			op.Notef("%s stays as its branch has it, which has moved on since checkpoint %s. To go back to that: recoup task rewind %s %[2]s",
				now.Name, to.bySource[source.ID].id(), w.id)
			delete(to.bySource, source.ID)
			continue
		} else if err != nil {
			return r, git.Quote(err, apierr.RepositoryUnusable, "git cannot prepare the rewind of %s, so nothing was changed", source.Root)
		}
		r.Parts = append(r.Parts, part)
		r.Changes = appendSummary(r.Changes, *now, part.changes, part.Before, part.After)
	}
	r.Target = to.latest()
	return r, nil
}

func withoutCheckpoint(err error) error {
	if errors.Is(err, context.Canceled) {
		return err
	}
	const format = "no checkpoint of the present could be taken, so nothing was rewound: %s"
	cause := apierr.From(err)
	if cause.Fault != nil {
		return apierr.Fault(cause.Fault.GetCategory(), cause.Fault.GetDetails(), format, cause.Message)
	}
	return apierr.New(cause.Reason, format, cause.Message)
}

// reconnect makes a worktree one that git can work in again: its directory, its .git file and its registration.
func (w *workspace) reconnect(source layout.Source) error {
	if resolved, err := paths.Canonical(source.Root); err != nil || resolved != source.Root {
		return apierr.New(apierr.Conflict, "a link has taken the place of %s, so nothing was changed; remove the link and try again", source.Root)
	}
	if err := os.Mkdir(source.Root, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return apierr.New(apierr.Conflict, "%s is gone, and cannot be made again (%v); send the task a prompt, which brings it back", source.Root, err)
	}
	at, err := w.locate(source)
	if err != nil {
		return err
	}
	err = repo.Reconnect(source.Root, source.Branch, at)
	if replaced, ok := errors.AsType[*repo.ReplacedError](err); ok {
		return apierr.New(apierr.Conflict, "%s, so nothing was changed; move it away and try again", replaced)
	}
	return err
}

// errMovedOn means that a remade worktree's branch has commits that are newer than its checkpoint.
var errMovedOn = errors.New("the branch has moved on")

func (s *Server) planPart(ctx context.Context, op *operation.Op, source layout.Source, now worktree, to goal) (part rewindPart, err error) {
	then := *to.bySource[source.ID].find(source.ID)
	rp := repo.New(s.git(op.Env), source.Root, now.Repository)
	if err := s.restoreObjects(ctx, rp, then.Git); err != nil {
		return part, err
	}
	if len(to.remade) > 0 {
		if reached, err := rp.Reaches(ctx, then.Git, now.Git.Tip); err != nil || !reached {
			return part, cmp.Or(err, errMovedOn)
		}
	}
	part = rewindPart{
		Root:       source.Root,
		Repository: now.Repository,
		JournalID:  "rewind-" + ids.New(),
		Before:     now.Git,
		After:      then.Git,
		GitFiles:   then.Files.GitFiles,
	}
	if part.After.Refs, err = rp.Reachable(ctx, now.Git.Refs, then.Git.Refs); err != nil {
		return part, err
	}
	if part.After.HeadRef == "" && then.Git.HeadRef != "" {
		op.Notef("HEAD is detached in %s: it was on %s, which is not the task's to move and has moved or is in use.", now.Name, then.Git.HeadRef)
	}

	compared, err := s.compare(now.Files, then.Files)
	if err != nil {
		return part, err
	}
	root, err := tree.Open(source.Root)
	if err != nil {
		return part, err
	}
	defer root.Close()
	var blocked []string
	if part.changes, blocked, err = safeChanges(root, compared); err != nil {
		return part, err
	}
	// A file that neither manifest has is in no change, but it stays too.
	leftOut, err := rows.Fields(s.store.Blobs, now.Files.LeftOut)
	if blocked = slices.Compact(slices.Sorted(slices.Values(append(blocked, leftOut...)))); len(blocked) > 0 {
		op.Notef("In %s, the rewind leaves alone what is ignored, too large or unreadable: %s.", now.Name, tree.List(blocked))
	}
	return part, err
}

func (s *Server) restoreObjects(ctx context.Context, rp repo.Repo, state repo.State) error {
	if has, err := rp.HasFloor(ctx, state); err != nil {
		return err
	} else if !has {
		return apierr.New(apierr.NotFound, "the checkpoint builds on commit %s, which %s no longer has; fetch it there and try again", state.Floor, rp.CommonDir)
	}
	dir, remove, err := s.store.Bin.TempDir()
	if err != nil {
		return err
	}
	defer remove()
	return rp.RestoreObjects(ctx, s.store.Blobs, state, dir)
}

// safeChanges returns the changes that touch nothing that either moment left unsaved,
// and the paths that therefore stay other than they were.
func safeChanges(root tree.Root, compared comparison) (changes []tree.Change, blocked []string, _ error) {
	now, then := compared.from, compared.to
	alone := tree.Set{}
	for _, c := range compared.changes {
		if alone.Covers(c.Path) {
			continue
		}
		inTheWay, err := isInTheWay(root, c)
		switch {
		case err != nil && !now.leftOut.Covers(c.Path):
			return nil, nil, err
		case inTheWay, now.leftOut.Covers(c.Path), then.leftOut.Covers(c.Path):
			alone[c.Path] = true
			blocked = append(blocked, c.Path)
		case c.After.Kind == tree.Absent && then.ignored.Covers(c.Path):
			alone[c.Path] = true
		default:
			changes = append(changes, c)
		}
	}

	// A directory with anything left in it cannot make way for a file.
	occupied := tree.Set{}
	for _, set := range []tree.Set{alone, now.ignored, now.leftOut} {
		for p := range set {
			occupied.AddParents(p)
		}
	}
	changes = slices.DeleteFunc(changes, func(c tree.Change) bool {
		stuck := c.After.IsLeaf() && c.Before.Kind == tree.Dir && occupied[c.Path]
		if stuck {
			blocked = append(blocked, c.Path)
		}
		return stuck
	})
	return changes, blocked, nil
}

// isInTheWay reports whether something that has not been saved is where a change would add a path.
func isInTheWay(root tree.Root, c tree.Change) (bool, error) {
	if c.Before.Kind != tree.Absent {
		return false, nil
	}
	if _, parent, err := root.Obstacle(c.Path); err != nil || parent != tree.Dir {
		return false, err
	}
	info, err := root.Lstat(c.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && (!info.IsDir() || c.After.Kind != tree.Dir), err
}
