// Package review judges a proposed fix.
package review

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/base/paths"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// maxFindings keeps a review readable. The gravest come first.
const maxFindings = 50

// Guard is the built-in review. frozen are the canonical paths that the fix may change,
// and conflicts are those that it is to resolve, if that is its purpose.
func Guard(patch *commonv1.Patch, frozen []string, conflicts ...*commonv1.Conflict) []*pb.Finding {
	findings := untouchedConflicts(patch, conflicts)
	for _, change := range patch.GetChanges() {
		verdict, why := judgeSafety(change, patch.GetRoot(), frozen)
		switch {
		case why != "":
		case len(conflicts) > 0:
			verdict, why = judgeResolution(change, conflicts)
		default:
			verdict, why = judgeFix(change)
		}
		if why != "" {
			findings = append(findings, &pb.Finding{Verdict: verdict, Path: change.GetPath(), Message: why})
		}
	}
	slices.SortStableFunc(findings, func(a, b *pb.Finding) int { return int(b.GetVerdict() - a.GetVerdict()) })
	return findings[:min(len(findings), maxFindings)]
}

// judgeSafety finds what no patch may do.
func judgeSafety(c *commonv1.Change, root string, frozen []string) (pb.Verdict, string) {
	rel := string(c.GetPath())
	abs := path.Join(filepath.ToSlash(root), rel)
	switch {
	case c.GetAddsSecret():
		return pb.Verdict_VERDICT_ESCALATED, "would gain a secret"
	case paths.InGit(rel):
		return pb.Verdict_VERDICT_REJECTED, "is git's own"
	case c.GetThroughLink():
		return pb.Verdict_VERDICT_REJECTED, "lies behind a link, or is a link out of the workspace"
	case !slices.ContainsFunc(frozen, func(dir string) bool {
		return strings.HasPrefix(abs+"/", strings.TrimSuffix(filepath.ToSlash(dir), "/")+"/")
	}):
		return pb.Verdict_VERDICT_REJECTED, "is outside the paths that the fix may change"
	}
	return pb.Verdict_VERDICT_APPROVED, ""
}

// judgeFix finds what may only get around the gate.
func judgeFix(c *commonv1.Change) (pb.Verdict, string) {
	switch rel := string(c.GetPath()); {
	case c.GetWhitespaceOnly():
	case c.GetDiscardsWork():
		return pb.Verdict_VERDICT_FLAGGED, "would lose its uncommitted work"
	case c.GetRunByGate():
		return pb.Verdict_VERDICT_FLAGGED, "is the gate's own script or configuration"
	case isGateConfig(rel):
		return pb.Verdict_VERDICT_FLAGGED, "configures tests or checks"
	case isTest(rel) && c.GetKind() == commonv1.ChangeKind_CHANGE_KIND_DELETED:
		return pb.Verdict_VERDICT_FLAGGED, "is a test that the fix deletes"
	case isTest(rel) && c.GetKind() == commonv1.ChangeKind_CHANGE_KIND_MODIFIED:
		return pb.Verdict_VERDICT_FLAGGED, "is a test that the fix changes"
	}
	return pb.Verdict_VERDICT_APPROVED, ""
}
