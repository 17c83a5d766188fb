package repo

import (
	"context"
	"errors"
	"strings"

	"github.com/recoup/recoup/services/executor/internal/checkpoint/rows"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
)

// State is what git knows of a worktree at one moment.
type State struct {
	Refs
	// Index is how the index differs from HEAD, and Operation the files of a merge or the like.
	Index, Operation blob.Sum

	// Base is the task's. Floor is that or an earlier commit, whose history is not kept.
	Base, Floor string
	// Committed and Staged list the objects that the floor lacks.
	Committed, Staged blob.Sum
}

// Same reports whether two states are alike to someone who works in the worktree.
func (s State) Same(other State) bool {
	return s.Refs == other.Refs && s.Index == other.Index && s.Operation == other.Operation
}

// Reading is what Read works from.
type Reading struct {
	Blobs *blob.Store
	Batch *blob.Batch
	// Branch and Base are the task's.
	Branch, Base string
	Listing      *Listing
	// Last is the latest state that the store has, or zero.
	Last State
	// SameIndex is set if the listing is the one that Last was read from.
	SameIndex bool
}

// Read stores the present state. It asks git only for what may have changed.
func (r Repo) Read(ctx context.Context, in Reading) (s State, err error) {
	s = in.Last
	if s.Refs, err = r.ReadRefs(ctx, in.Branch); err != nil {
		return s, err
	}
	if !in.SameIndex || s.Head != in.Last.Head {
		if err := r.putIndexOf(ctx, in, &s); err != nil {
			return s, err
		}
	}
	var named []string
	if s.Operation, named, err = r.readOperation(in.Batch); err != nil {
		return s, err
	}
	if s.Base == in.Base && s.Head == in.Last.Head && s.Tip == in.Last.Tip && s.Operation == in.Last.Operation {
		return s, nil
	}

	s.Base = in.Base
	if s.Floor, err = r.floorOf(ctx, in.Base); err != nil {
		return s, err
	}
	ids, err := r.objectsAbove(ctx, append(named, s.Head, s.Tip), s.Floor)
	if err != nil {
		return s, err
	}
	s.Committed, err = r.putObjects(ctx, in.Blobs, in.Batch, ids, in.Last.Committed)
	return s, err
}

func (r Repo) putIndexOf(ctx context.Context, in Reading, s *State) error {
	index, err := r.readIndex(ctx, in.Listing, s.Head)
	if err != nil {
		return err
	}
	if s.Index, err = putIndex(in.Batch, index); err != nil || s.Index == in.Last.Index {
		return err
	}
	s.Staged, err = r.putObjects(ctx, in.Blobs, in.Batch, stagedObjects(index), in.Last.Staged)
	return err
}

// Restore takes the worktree from one state to another, whose objects and files must be in
// place. It may run again. It needs an empty directory to work in.
func (r Repo) Restore(ctx context.Context, blobs *blob.Store, now, want State, work string) error {
	if err := r.restoreWork(ctx, blobs, now, want, work); err != nil {
		return err
	}
	return r.restoreRefs(ctx, now.Refs, want.Refs)
}

// restoreWork restores the index and the operation.
func (r Repo) restoreWork(ctx context.Context, blobs *blob.Store, now, want State, work string) error {
	if want.Head != now.Head || want.Index != now.Index {
		if err := r.restoreIndex(ctx, blobs, want, work); err != nil {
			return err
		}
	}
	if want.Operation == now.Operation {
		return nil
	}
	return r.restoreOperation(blobs, want.Operation)
}

// TakeBack undoes a Restore from before to want, however far that got. If someone has
// moved the task's branch since, it changes nothing: those commits are theirs.
func (r Repo) TakeBack(ctx context.Context, blobs *blob.Store, before, want State, work string) error {
	refs, err := r.ReadRefs(ctx, strings.TrimPrefix(before.Ref, BranchRef("")))
	if err != nil || refs.Tip != before.Tip && refs.Tip != want.Tip {
		return err
	}
	if err := r.restoreRefs(ctx, refs, before.Refs); err != nil {
		return err
	}
	return r.restoreWork(ctx, blobs, want, before, work)
}

// Mark keeps all the blobs of a state.
func (s State) Mark(blobs *blob.Store, marks *blob.Marks) error {
	marks.Keep(s.Index)
	return errors.Join(
		markTable(blobs, marks, s.Operation, 2),
		markTable(blobs, marks, s.Committed, objectWidth),
		markTable(blobs, marks, s.Staged, objectWidth))
}

// markTable keeps a table whose rows each end with a sum, and those blobs.
func markTable(blobs *blob.Store, marks *blob.Marks, sum blob.Sum, width int) error {
	if !marks.Enter(sum) {
		return nil
	}
	table, err := rows.Read(blobs, sum, width)
	if blob.IsLost(err) {
		return nil
	}
	for _, row := range table {
		content, parseErr := blob.Parse(row[width-1])
		err = errors.Join(err, parseErr)
		marks.Keep(content)
	}
	return err
}
