package merge

import (
	"context"
	"slices"

	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/worktree"
)

// findFork returns where a task's own work begins, if git would take more for its own, and else "".
// That is so if the commits that it started from are no longer the base's.
func (o objects) findFork(ctx context.Context, source *pb.Source, head string, base *pb.Base) (string, error) {
	if base.GetIsOwnBranch() {
		return o.findReplaced(ctx, source.GetPushed().GetCommit(), head, base.GetCommit())
	}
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

// findReplaced returns what the task has pushed, if somebody has since forced other commits
// in its place. Only what came after it is then the task's to add.
func (o objects) findReplaced(ctx context.Context, pushed, head, remote string) (string, error) {
	if pushed == "" {
		return "", nil
	}
	if kept, err := o.git.IsAncestor(ctx, pushed, remote); kept || err != nil {
		return "", err
	}
	if isOwn, err := o.git.IsAncestor(ctx, pushed, head); !isOwn || err != nil {
		return "", err
	}
	return pushed, nil
}

// keepDroppedWork counts as the task's own what it has landed and the base has dropped since.
// The task's branch may be the last that has those commits.
func (p *planner) keepDroppedWork(ctx context.Context) error {
	if p.fork == "" || p.req.GetBase().GetIsOwnBranch() {
		return nil
	}
	madeHere, err := worktree.OwnCommits(ctx, p.git)
	if err != nil {
		return err
	}
	dropped, err := p.listCommits(ctx, "--cherry-pick", "--right-only", "--no-merges", p.base+"..."+p.fork)
	dropped = slices.DeleteFunc(dropped, func(c commit) bool { return !madeHere[c.id] || len(c.parents) != 1 })
	if len(dropped) == 0 || err != nil {
		return err
	}
	trees, err := p.treesOf(ctx, p.fork)
	if err != nil {
		return err
	}
	p.origin = trees[0]
	for _, c := range slices.Backward(dropped) {
		if p.origin, err = p.revert(ctx, p.origin, c); err != nil {
			return err
		}
	}
	p.own = append(dropped, p.own...)
	p.notef("%s no longer has work that %s had landed, such as %.8s. The task keeps it.", p.req.GetBase().GetBranch(), p.name(), dropped[0].id)
	return nil
}

// revert returns a tree without a commit's changes. A file that conflicts is as it was before the commit.
func (o objects) revert(ctx context.Context, tree string, c commit) (string, error) {
	before, err := o.treesOf(ctx, c.parents[0])
	if err != nil {
		return "", err
	}
	reverted, err := o.mergeTrees(ctx, c.tree, tree, before[0])
	if err != nil {
		return "", err
	}
	return o.takePaths(ctx, reverted.tree, reverted.conflicts, before[0])
}
