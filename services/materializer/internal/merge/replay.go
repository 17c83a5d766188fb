package merge

import (
	"context"
	"slices"
)

// replayed is what a rebase makes of some commits. Each has its new tree.
type replayed struct {
	commits []commit
	tree    string
	// conflicted is set if it stopped at a conflict.
	conflicted bool
	// lastInBase is the last of the first commits whose changes the base has already, or "".
	lastInBase string
}

// replay applies commits to a tree one by one, as a rebase does, and drops those that become empty.
// With no final tree it stops at a conflict. With one, a file that conflicts is taken from there,
// and the last commit has that very tree.
func (o objects) replay(ctx context.Context, commits []commit, onto, final string) (replayed, error) {
	r := replayed{tree: onto}
	var taken []string
	commits = slices.DeleteFunc(slices.Clone(commits), func(c commit) bool { return len(c.parents) != 1 })
	for i, c := range commits {
		ours, err := o.standIn(ctx, r.tree, c.parents[0])
		if err != nil {
			return r, err
		}
		picked, err := o.mergeCommits(ctx, ours, c.id)
		if err != nil {
			return r, err
		}
		if !picked.isClean() && final == "" {
			r.conflicted = true
			return r, nil
		}
		// A file that has been taken has all later changes too, which must not be made twice.
		taken = append(taken, picked.conflicts...)
		if picked.tree, err = o.takePaths(ctx, picked.tree, taken, final); err != nil {
			return r, err
		}
		if final != "" && i == len(commits)-1 {
			picked.tree = final
		}
		keep, err := o.keeps(ctx, c, picked.tree != r.tree)
		if err != nil {
			return r, err
		}
		if keep {
			c.tree, r.tree = picked.tree, picked.tree
			r.commits = append(r.commits, c)
		} else if len(r.commits) == 0 {
			r.lastInBase = c.id
		}
	}
	return r, nil
}

// keeps reports whether a rebase keeps a commit. One that changes nothing stays only if it never did.
func (o objects) keeps(ctx context.Context, c commit, changesSomething bool) (bool, error) {
	if changesSomething {
		return true, nil
	}
	trees, err := o.treesOf(ctx, c.parents[0])
	return err == nil && trees[0] == c.tree, err
}
