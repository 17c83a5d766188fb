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

// IsAllLanded reports whether a task's landing is done, and no check since has found more to land, or has failed.
func IsAllLanded(t *launchv1.Task) bool {
	return t.GetLanded() && !HasChangedSinceLanding(t) && t.GetPosition().GetProblem() == ""
}

// BroughtWork reports whether a landing, or an earlier one of its source, moved a branch.
func BroughtWork(l *launchv1.Landing) bool { return !l.GetNothingNew() || l.GetLandedBefore() }

// HasEverLanded reports whether Recoup has put work of the task's on a branch.
func HasEverLanded(t *launchv1.Task) bool { return slices.ContainsFunc(t.GetLandings(), BroughtWork) }

// HasLanded is HasEverLanded with no prompt or rewind since. The task's `landed` alone is also set if it had no work.
func HasLanded(t *launchv1.Task) bool { return t.GetLanded() && HasEverLanded(t) }

// HadNothingToLand reports whether a task's landing moved no branch, and the task has not changed since.
func HadNothingToLand(t *launchv1.Task) bool {
	return IsAllLanded(t) && !HasLanded(t)
}
