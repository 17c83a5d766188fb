package checkpoint

import (
	"path"
	"slices"

	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	"github.com/recoup/recoup/services/executor/internal/checkpoint/scan"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// A turn has thrown away much if it lost at least half of the files that had work, or this many.
const manyLost = 20

// findDiscard returns nil unless the turn between two checkpoints threw away much of the
// work before it. Committed or not, work is how a file differs from the first checkpoint.
func (s *Server) findDiscard(w *workspace, began, ended *checkpoint) (*commonv1.Discard, error) {
	if began == nil {
		return nil, nil
	}
	before, lost, err := s.countLost(began, ended)
	if err != nil || lost == 0 || 2*lost < before && lost < manyLost {
		return nil, err
	}
	// A checkpoint before one of the turn's commands may also have what the turn added until then.
	keeper := began
	for _, c := range slices.Backward(w.checkpoints) {
		if c.Number <= began.Number || c.Number >= ended.Number {
			continue
		}
		if _, lostByThen, err := s.countLost(began, c); err != nil {
			return nil, err
		} else if lostByThen == 0 {
			keeper = c
			break
		}
	}
	return &commonv1.Discard{FilesBefore: int32(before), FilesLost: int32(lost), CheckpointId: keeper.id()}, nil
}

// countLost counts the files that had work at one checkpoint, and those that have lost it at another.
func (s *Server) countLost(began, ended *checkpoint) (before, lost int, _ error) {
	for _, then := range began.Worktrees {
		work, err := s.changesBetween(scan.Files{Tree: then.FirstTree}, then.Files)
		if err != nil {
			return 0, 0, err
		}
		before += len(work)
		now := ended.find(then.SourceID)
		if now == nil || len(work) == 0 {
			continue // A deleted worktree comes back by itself.
		}
		since, err := s.changesBetween(then.Files, now.Files)
		if err != nil {
			return 0, 0, err
		}
		lost += lostFiles(work, since)
	}
	return before, lost, nil
}

// lostFiles counts the work that later changes took back or deleted. A file that was moved is not lost.
func lostFiles(work, since []tree.Change) (lost int) {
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
	for _, done := range work {
		c, changed := byPath[done.Path]
		switch {
		case !changed, sameContent(c.Before, c.After):
		case c.Before.Kind == tree.File && arrivedContent[c.Before.Sum]:
		case !c.After.IsLeaf() && addedNames[path.Base(c.Path)]:
		case !c.After.IsLeaf(), sameContent(c.After, done.Before):
			lost++
		}
	}
	return lost
}

func sameContent(a, b tree.Entry) bool {
	return a.Kind == b.Kind && a.Sum == b.Sum && a.Target == b.Target
}
