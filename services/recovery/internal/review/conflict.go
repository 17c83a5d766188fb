package review

import (
	"bytes"
	"slices"

	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
)

const hasMarkers = "still has conflict markers"

// untouchedConflicts judges the conflicts that a resolution leaves as git left them.
func untouchedConflicts(patch *commonv1.Patch, conflicts []*commonv1.Conflict) (findings []*pb.Finding) {
	for _, conflict := range conflicts {
		finding := &pb.Finding{Path: conflict.GetPath(), Verdict: pb.Verdict_VERDICT_FLAGGED, Message: "is in conflict, and simply stays as one side has it"}
		if conflict.GetHasMarkers() {
			finding.Verdict, finding.Message = pb.Verdict_VERDICT_REJECTED, hasMarkers
		}
		if !slices.ContainsFunc(patch.GetChanges(), func(c *commonv1.Change) bool { return bytes.Equal(c.GetPath(), conflict.GetPath()) }) {
			findings = append(findings, finding)
		}
	}
	return findings
}

// judgeResolution judges one change of a resolution. That a conflict is in a test is no objection.
func judgeResolution(c *commonv1.Change, conflicts []*commonv1.Conflict) (pb.Verdict, string) {
	i := slices.IndexFunc(conflicts, func(conflict *commonv1.Conflict) bool { return bytes.Equal(conflict.GetPath(), c.GetPath()) })
	switch {
	case i < 0:
		return pb.Verdict_VERDICT_FLAGGED, "was not in conflict"
	case c.GetLeavesMarkers():
		return pb.Verdict_VERDICT_REJECTED, hasMarkers
	case c.GetKind() == commonv1.ChangeKind_CHANGE_KIND_DELETED:
		return pb.Verdict_VERDICT_FLAGGED, "is deleted, which drops what a side has changed in it"
	case c.GetDropsSide():
		return pb.Verdict_VERDICT_FLAGGED, "simply drops one side of its conflict"
	case !conflicts[i].GetHasMarkers():
		return pb.Verdict_VERDICT_FLAGGED, "has a conflict that no markers show, so it cannot be told whether both sides are kept"
	}
	return pb.Verdict_VERDICT_APPROVED, ""
}
