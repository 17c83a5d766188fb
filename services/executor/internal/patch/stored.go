package patch

import (
	"errors"
	"io/fs"

	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	"github.com/recoup/recoup/services/executor/internal/diff"
	"github.com/recoup/recoup/services/executor/internal/gitstate"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

const formatVersion = 1

// stored is a patch as it is kept. It never changes, so what was reviewed under
// an id is what is applied.
type stored struct {
	Root string
	// Changes has those of directories too.
	Changes                                                       []tree.Change
	WhitespaceOnly, AddsSecret, ThroughLink, Discarded, RunByGate tree.Set
	LeavesMarkers, DropsSide                                      tree.Set
	// Diff is for git, and Readable for people.
	Diff     blob.Sum
	Readable []byte
	// Lines are by path, and only kept if Readable is cut.
	Lines map[string]diff.Lines
	// Parts and Uncommitted are the state that the patch was made for. A patch of an
	// earlier version has neither.
	Parts       []gitstate.Part
	Uncommitted map[string]tree.Entry
}

func (s *Server) loadPatch(id string) (*stored, error) {
	p, err := s.patches.Load(id)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, apierr.New(apierr.NotFound, "there is no patch %s; check the id, and mind that patches are kept for %d days", id, recordLife/day)
	}
	return p, err
}

func (p *stored) toProto(id string) *commonv1.Patch {
	out := &commonv1.Patch{Id: id, Root: p.Root, Digest: diff.Digest(p.Changes), Diff: p.Readable}
	for _, c := range p.Changes {
		if c.OfLeaf() {
			out.Changes = append(out.Changes, &commonv1.Change{
				Path:           []byte(c.Path),
				Kind:           c.Kind(),
				WhitespaceOnly: p.WhitespaceOnly[c.Path],
				AddsSecret:     p.AddsSecret[c.Path],
				ThroughLink:    p.ThroughLink[c.Path],
				DiscardsWork:   p.Discarded[c.Path],
				RunByGate:      p.RunByGate[c.Path],
				LeavesMarkers:  p.LeavesMarkers[c.Path],
				DropsSide:      p.DropsSide[c.Path],
				LinesAdded:     p.Lines[c.Path].Added,
				LinesRemoved:   p.Lines[c.Path].Removed,
			})
		}
	}
	for _, part := range p.Parts {
		if part.Repository.Exists() {
			out.MadeFor = append(out.MadeFor, &commonv1.Head{
				Directory: []byte(part.Dir),
				Branch:    []byte(part.Head.Branch),
				Commit:    part.Head.Commit,
			})
		}
	}
	return out
}
