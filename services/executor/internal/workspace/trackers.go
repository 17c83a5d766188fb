package workspace

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	"github.com/recoup/recoup/services/executor/internal/layout"
)

const maxTracked = 1000

var changeKinds = map[string]commonv1.ChangeKind{"A": commonv1.ChangeKind_CHANGE_KIND_ADDED, "D": commonv1.ChangeKind_CHANGE_KIND_DELETED}

// ListTrackers implements WorkspaceService. Git is asked each time, so nothing can be stale.
func (s *Server) ListTrackers(ctx context.Context, req *executorv1.ListTrackersRequest) (*executorv1.ListTrackersResponse, error) {
	l, err := s.layouts.Find(req.GetWorkspaceId())
	if err != nil {
		return nil, err
	}
	resp := new(executorv1.ListTrackersResponse)
	for _, source := range l.Sources {
		comparison := comparisonFor(req, source)
		if comparison.GetBaseCommit() == "" {
			continue
		}
		g := git.New(s.host.Processes, s.host.Environments.FindOrOwn(req.GetEnvironmentId()), source.Root)
		t := &executorv1.Tracker{SourceId: source.ID}
		resp.Trackers = append(resp.Trackers, t)
		var listing strings.Builder
		if err := writeChanges(ctx, g, comparison.GetBaseCommit(), comparison.GetExcludedPaths(), &listing, names); err != nil {
			t.Problem = apierr.Safe(err, nil).Message
			continue
		}
		branch, _ := g.Text(ctx, "symbolic-ref", "--quiet", "--short", "HEAD") // Detached, it has none.
		t.Branch = strings.ToValidUTF8(branch, "\uFFFD")
		for pair := range slices.Chunk(strings.FieldsFunc(listing.String(), func(r rune) bool { return r == 0 }), 2) {
			if t.ChangedFiles++; len(t.GetChanges()) < maxTracked {
				t.Changes = append(t.Changes, &commonv1.Change{Path: []byte(pair[1]), Kind: cmp.Or(changeKinds[pair[0]], commonv1.ChangeKind_CHANGE_KIND_MODIFIED)})
			}
		}
	}
	return resp, nil
}

// comparisonFor returns nil for a source that the request leaves out.
func comparisonFor(req *executorv1.ListTrackersRequest, source layout.Source) *executorv1.Comparison {
	if len(req.GetComparisons()) == 0 {
		return &executorv1.Comparison{BaseCommit: source.BaseCommit}
	}
	for _, comparison := range req.GetComparisons() {
		if comparison.GetSourceId() == source.ID {
			return comparison
		}
	}
	return nil
}
