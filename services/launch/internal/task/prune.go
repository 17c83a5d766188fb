package task

import (
	"fmt"
	"slices"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/attention"
	"github.com/recoup/recoup/internal/model/sources"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// WhyUnfinished says why a task must stay whatever its worktrees hold, or returns "".
func WhyUnfinished(t *pb.Task, others []*pb.Task) string {
	awaits := func(other *pb.Task) bool {
		return !other.GetAfterMet() && slices.Contains(other.GetSpec().GetAfter(), t.GetId())
	}
	switch waiter := slices.IndexFunc(others, awaits); {
	case t.GetActiveError() != nil && AtRest(t):
		return "it has failed, and could be tried again"
	case t.GetAttention().GetNeedsPerson():
		return "it needs you"
	case IsFollowed(t):
		return "its pull request is being followed"
	case !AtRest(t) || IsBusy(t):
		return "it is still at work"
	case t.GetFailedJob() != nil:
		return "its latest " + KindName(t.GetFailedJob()) + " has failed"
	case waiter >= 0:
		return "task " + ids.Short(others[waiter].GetId()) + " is to start from it"
	}
	return ""
}

// IsSpent reports whether a finished task has nothing left to give, and says why or why not. Its position must be fresh, or nil.
func IsSpent(t *pb.Task) (_ bool, reason string) {
	comparisons := t.GetPosition().GetComparisons()
	files := 0
	for _, c := range comparisons {
		files += len(c.GetChangedFiles())
	}
	const notCompared = "it could not be compared with its base"
	switch {
	case t.GetLanded() && IsComparable(t) && len(comparisons) == 0:
		return false, notCompared
	case attention.HasLanded(t) && files > 0:
		return false, "it landed once, but has changes that have not"
	case attention.HadNothingToLand(t) && files == 0:
		return true, "it had nothing to land"
	case attention.HasLanded(t):
		return true, "it has landed"
	case t.GetFollow().GetState() == merged:
		return true, "its pull request is merged"
	case t.GetWorkspacePath() == "":
		return true, "it never started"
	case !HasWorktree(t), slices.ContainsFunc(t.GetSources(), sources.IsLink) && files == 0:
		return false, "it works in a folder of yours, where its changes cannot be told from your own"
	case len(comparisons) == 0:
		return false, notCompared
	case attention.HasEverLanded(t) && files > 0:
		return false, "it landed earlier, but has changes that its base lacks"
	case files == 1:
		return false, "it has 1 changed file that has not landed"
	case files > 1:
		return false, fmt.Sprintf("it has %d changed files that have not landed", files)
	case t.GetReplyAsks():
		return false, "it ended on a question"
	case slices.ContainsFunc(comparisons, (*materializerv1.Comparison).GetHasCommits):
		return true, "its base has all its work"
	case attention.HasEverLanded(t):
		return true, "it has no changes now"
	}
	return true, "it changed nothing"
}
