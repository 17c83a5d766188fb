package checkpoint

import (
	"errors"
	"slices"

	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	"github.com/recoup/recoup/services/executor/internal/checkpoint/manifest"
	"github.com/recoup/recoup/services/executor/internal/checkpoint/repo"
	"github.com/recoup/recoup/services/executor/internal/checkpoint/rows"
	"github.com/recoup/recoup/services/executor/internal/checkpoint/scan"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

const maxSummaryFiles = 20

// summary is how one worktree differs between two moments.
type summary struct {
	SourceID, Name          string
	ChangedFiles            int32
	Files                   []changedFile
	HeadMoved, IndexChanged bool
}

type changedFile struct {
	Path string
	Kind commonv1.ChangeKind
}

// appendSummary adds nothing for a worktree where nothing differs.
func appendSummary(summaries []summary, of worktree, changes []tree.Change, before, after repo.State) []summary {
	s := summary{SourceID: of.SourceID, Name: of.Name, HeadMoved: before.Refs != after.Refs, IndexChanged: before.Index != after.Index}
	for _, c := range changes {
		if !c.OfLeaf() {
			continue
		}
		s.ChangedFiles++
		if len(s.Files) < maxSummaryFiles {
			s.Files = append(s.Files, changedFile{Path: c.Path, Kind: c.Kind()})
		}
	}
	if s.ChangedFiles == 0 && !s.HeadMoved && !s.IndexChanged {
		return summaries
	}
	return append(summaries, s)
}

// unsaved is what was in a worktree at one moment, but not in its manifest.
type unsaved struct {
	ignored, leftOut tree.Set
}

func (s *Server) unsavedIn(files scan.Files) (unsaved, error) {
	ignored, ignoredErr := rows.Fields(s.store.Blobs, files.Ignored)
	leftOut, leftOutErr := rows.Fields(s.store.Blobs, files.LeftOut)
	return unsaved{ignored: tree.SetOf(ignored), leftOut: tree.SetOf(leftOut)}, errors.Join(ignoredErr, leftOutErr)
}

func (u unsaved) covers(p string) bool { return u.ignored.Covers(p) || u.leftOut.Covers(p) }

// comparison is two moments of a worktree's files.
type comparison struct {
	// changes are between the manifests.
	changes  []tree.Change
	from, to unsaved
}

func (s *Server) compare(from, to scan.Files) (c comparison, err error) {
	if c.changes, err = manifest.Diff(s.store.Blobs, from.Tree, to.Tree); err != nil || len(c.changes) == 0 {
		return c, err
	}
	if c.from, err = s.unsavedIn(from); err != nil {
		return c, err
	}
	c.to, err = s.unsavedIn(to)
	return c, err
}

// changesBetween returns the files and links that are known to differ. One that has only
// become ignored or too large has not been deleted, and the reverse has not been added.
func (s *Server) changesBetween(from, to scan.Files) ([]tree.Change, error) {
	compared, err := s.compare(from, to)
	return slices.DeleteFunc(compared.changes, func(c tree.Change) bool {
		return !c.OfLeaf() ||
			c.Before.Kind == tree.Absent && compared.from.covers(c.Path) ||
			c.After.Kind == tree.Absent && compared.to.covers(c.Path)
	}), err
}
