package attention

import (
	"slices"

	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// HasChangedSinceLanding reports whether a task that has landed was last found with work that the
// branch it landed on lacks: someone has worked in its worktree, or has reset that branch.
func HasChangedSinceLanding(t *launchv1.Task) bool {
	hasChanges := func(c *materializerv1.Comparison) bool { return !c.GetChangesNothing() }
	return t.GetLanded() && slices.ContainsFunc(t.GetPosition().GetComparisons(), hasChanges)
}

// HadNothingToLand reports whether a task's landing moved no branch: its work was there already, or it had done none.
func HadNothingToLand(t *launchv1.Task) bool {
	return t.GetLanded() && MovedBranch(t) == ""
}

// MovedBranch returns the first branch that a task's landings moved, or "".
func MovedBranch(t *launchv1.Task) string {
	for _, landing := range t.GetLandings() {
		if !landing.GetNothingNew() {
			return landing.GetBranch()
		}
	}
	return ""
}
