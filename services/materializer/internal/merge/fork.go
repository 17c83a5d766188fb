package merge

import (
	"context"

	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// findFork returns where a task's own work begins, if git would take more for its own, and else "".
// That is so if the commits that it started from are no longer the base's.
func (o objects) findFork(ctx context.Context, source *pb.Source, head string, base *pb.Base) (string, error) {
	k := source.GetCheckout()
	isSameRef := k.GetBaseRef() == base.GetRef()
	hasInherited := k.GetBaseRef() == "" && len(source.GetInheritedCommits()) > 0
	if !isSameRef && !hasInherited {
		return "", nil
	}
	if kept, err := o.git.IsAncestor(ctx, k.GetBaseCommit(), base.GetCommit()); kept || err != nil {
		return "", err
	}
	fork, err := o.git.Lookup(ctx, "merge-base", head, k.GetBaseCommit())
	if fork == "" || err != nil {
		return "", err
	}
	if kept, err := o.git.IsAncestor(ctx, fork, base.GetCommit()); kept || err != nil {
		return "", err
	}
	if isSameRef {
		return fork, nil // The base has been amended or rebased, and its old commits must not come back.
	}

	// What the task has inherited lands with it, unless that has landed already, under other names.
	together, err := o.mergeCommits(ctx, base.GetCommit(), fork)
	if err != nil || !together.isClean() {
		return "", err
	}
	trees, err := o.treesOf(ctx, base.GetCommit())
	if err != nil || trees[0] != together.tree {
		return "", err
	}
	return fork, nil
}
