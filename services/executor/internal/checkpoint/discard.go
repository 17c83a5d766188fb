package checkpoint

import (
	"context"
	"path"
	"slices"

	"github.com/recoup/recoup/internal/base/environ"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	"github.com/recoup/recoup/services/executor/internal/checkpoint/repo"
	"github.com/recoup/recoup/services/executor/internal/checkpoint/scan"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// A turn has thrown away much if it lost at least half of the files that had work, or this many.
const manyLost = 20

// findDiscard returns nil unless the turn between two checkpoints threw away much of the work before it.
func (s *Server) findDiscard(ctx context.Context, env environ.Env, w *workspace, began, ended *checkpoint) (*commonv1.Discard, error) {
	if began == nil || began.Number == ended.Number {
		return nil, nil
	}
	work, before, err := s.workAt(ctx, env, began)
	if err != nil {
		return nil, err
	}
	lost, err := s.countLost(work, ended)
	if err != nil || lost == 0 || 2*lost < before && lost < manyLost {
		return nil, err
	}
	// A checkpoint before one of the turn's commands may also have what the turn added until then.
	keeper := began
	for _, c := range slices.Backward(w.checkpoints) {
		if c.Number <= began.Number || c.Number >= ended.Number {
			continue
		}
		if lostByThen, err := s.countLost(work, c); err != nil {
			return nil, err
		} else if lostByThen == 0 {
			keeper = c
			break
		}
	}
	return &commonv1.Discard{FilesBefore: int32(before), FilesLost: int32(lost), CheckpointId: keeper.id()}, nil
}

// earlierWork is what earlier turns had done in one worktree when a turn began.
type earlierWork struct {
	then    worktree
	changes []tree.Change
	// isUpstream reports whether a file is as a merge or a rebase brought it.
	isUpstream func(path string, e tree.Entry) bool
}

// workAt returns how the files differ from the first checkpoint, committed or not. What came from
// other branches is no work of the task's: counted, it would hide a loss among its many files.
func (s *Server) workAt(ctx context.Context, env environ.Env, c *checkpoint) (all []earlierWork, files int, _ error) {
	for _, then := range c.Worktrees {
		changes, err := s.changesBetween(scan.Files{Tree: then.FirstTree}, then.Files)
		if err != nil {
			return nil, 0, err
		}
		if len(changes) == 0 {
			continue
		}
		// Ignore the error: the turn may have pruned the commits, and then all counts as work.
		upstream, _ := repo.ReadUpstream(ctx, s.git(env), then.Repository.CommonDir, then.Git)
		work := earlierWork{then: then, isUpstream: func(path string, e tree.Entry) bool { return upstream.Has(s.store.Blobs, path, e) }}
		work.changes = slices.DeleteFunc(changes, func(c tree.Change) bool { return work.isUpstream(c.Path, c.After) })
		all, files = append(all, work), files+len(work.changes)
	}
	return all, files, nil
}

// countLost counts the files that have lost their work at a later checkpoint.
func (s *Server) countLost(all []earlierWork, later *checkpoint) (lost int, _ error) {
	for _, work := range all {
		now := later.find(work.then.SourceID)
		if now == nil {
			continue // A deleted worktree comes back by itself.
		}
		since, err := s.changesBetween(work.then.Files, now.Files)
		if err != nil {
			return 0, err
		}
		lost += lostFiles(work, since)
	}
	return lost, nil
}

// lostFiles counts the work that later changes took back or deleted. A file that was moved is not lost.
func lostFiles(work earlierWork, since []tree.Change) (lost int) {
	byPath := map[string]tree.Change{}
	arrivedContent, addedNames := map[blob.Sum]bool{}, map[string]bool{}
	for _, c := range since {
		byPath[c.Path] = c
		if c.After.Kind == tree.File {
			arrivedContent[c.After.Sum] = true
		}
		if !c.Before.IsLeaf() {
			addedNames[path.Base(c.Path)] = true
		}
	}
	for _, done := range work.changes {
		c, changed := byPath[done.Path]
		switch {
		case !changed, sameContent(c.Before, c.After):
		case c.Before.Kind == tree.File && arrivedContent[c.Before.Sum]:
		case !c.After.IsLeaf() && addedNames[path.Base(c.Path)]:
		case !c.After.IsLeaf(), sameContent(c.After, done.Before), work.isUpstream(c.Path, c.After):
			lost++
		}
	}
	return lost
}

func sameContent(a, b tree.Entry) bool {
	return a.Kind == b.Kind && a.Sum == b.Sum && a.Target == b.Target
}
