package merge

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/taskroot"
)

const (
	maxComparedConflicts = 100
	maxChangedFiles      = 500
)

// withWorkTree calls use with the tree of all the work in a worktree, and a Git that has it.
// Its objects, and any that use makes, are kept out of the repository.
func withWorkTree(ctx context.Context, g git.Git, found taskroot.Found, use func(g git.Git, tree string) error) error {
	dir, err := g.MkdirTemp("compare")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	// Git LFS would else keep a copy of each large file that has changed.
	g = g.At(found.State.Path, found.State.GitDir).WithSetting("lfs.storage", filepath.Join(dir, "lfs"))
	g, _, err = g.Capture(ctx, dir, git.CaptureOptions{Excluded: found.Worktree.IntactSetupLinks()})
	if err != nil {
		return err
	}
	tree, err := g.Text(ctx, "write-tree")
	if err != nil {
		return err
	}
	return use(g, tree)
}

// WorkTree returns the id of the tree that a commit of all the work in a worktree would have.
func WorkTree(ctx context.Context, g git.Git, found taskroot.Found) (id string, _ error) {
	err := withWorkTree(ctx, g, found, func(_ git.Git, tree string) error {
		id = tree
		return nil
	})
	return id, err
}

// Compare says how a worktree stands to a base.
func (m Merger) Compare(ctx context.Context, source *pb.Source, base *pb.Base) (*pb.Comparison, error) {
	found, err := m.Roots.Inspect(ctx, m.Git, source)
	if err = cmp.Or(err, found.State.Problem); err != nil {
		return nil, err
	}
	result := &pb.Comparison{SourceId: source.GetId(), Base: base}
	err = withWorkTree(ctx, m.Git, found, func(g git.Git, tree string) error {
		o := objects{g}
		behind, err := o.countBehind(ctx, found.State.Head, base.GetCommit())
		if err != nil {
			return err
		}
		together, fork := merged{tree: tree}, ""
		if behind > 0 {
			if fork, err = o.findFork(ctx, source, found.State.Head, base); err != nil {
				return err
			}
			if together, err = o.combine(ctx, tree, found.State.Head, base.GetCommit(), fork); err != nil {
				return err
			}
		}
		diff, err := o.countChanges(ctx, base.GetCommit(), together.tree)
		if err != nil {
			return err
		}
		changed := slices.Concat(diff.files, together.conflicts)
		if !together.isClean() {
			// The merged tree has conflict markers, which are no lines of the task's.
			if diff, err = o.countOwnChanges(ctx, tree, found.State.Head, base.GetCommit(), fork); err != nil {
				return err
			}
		}
		result.LinesAdded, result.LinesRemoved = diff.added, diff.removed
		slices.Sort(changed)
		committed, err := g.Text(ctx, "rev-parse", found.State.Head+"^{tree}")
		result.AllCommitted, result.ChangesNothing = committed == tree, len(changed) == 0
		result.HasCommits = found.State.Head != source.GetCheckout().GetBaseCommit()
		result.WorkTree = tree
		result.Behind = int32(behind)
		result.Conflicts = toBytes(together.conflicts, maxComparedConflicts)
		result.ChangedFiles = toBytes(slices.Compact(changed), maxChangedFiles)
		return err
	})
	return result, git.Quote(err, apierr.RepositoryUnusable, "git cannot compare %s with its base", found.State.Path)
}

type diffStat struct {
	files          []string
	added, removed int32
}

// countOwnChanges counts from where a task's work begins: a fork, or else where its history meets the base's.
func (o objects) countOwnChanges(ctx context.Context, tree, head, base, fork string) (_ diffStat, err error) {
	if fork == "" {
		if fork, err = o.git.Lookup(ctx, "merge-base", head, base); err != nil {
			return diffStat{}, err
		}
	}
	return o.countChanges(ctx, cmp.Or(fork, base), tree)
}

// countChanges returns what differs between two trees.
func (o objects) countChanges(ctx context.Context, from, to string) (diff diffStat, _ error) {
	entries, err := o.git.Paths(ctx, "diff-tree", "-r", "-z", "--numstat", "--no-renames", "--ignore-submodules=none", from, to, "--")
	for _, entry := range entries {
		fields := strings.SplitN(entry, "\t", 3)
		// A binary file has dashes in place of the numbers, and counts as no lines.
		added, _ := strconv.ParseInt(fields[0], 10, 32)
		removed, _ := strconv.ParseInt(fields[1], 10, 32)
		diff.added += int32(added)
		diff.removed += int32(removed)
		diff.files = append(diff.files, fields[2])
	}
	return diff, err
}
