package gitstate

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/host/git"
)

// Head is what a repository has checked out. It is zero for a plain directory.
type Head struct {
	// Branch is empty if HEAD is detached, and Commit before the first commit.
	Branch, Commit string
}

// IsOtherWork reports whether a repository that was at then has been switched to
// other work. A new or renamed branch at the same commit is the same work, and so
// is a later commit on the same branch.
func (h Head) IsOtherWork(then Head) bool {
	sameBranch := h.Branch != "" && h.Branch == then.Branch
	return !sameBranch && h.Commit != then.Commit
}

// String describes the head to a person, as in "main at 3f2a9c1e".
func (h Head) String() string {
	commit := h.Commit[:min(len(h.Commit), 8)]
	switch {
	case h.Commit == "":
		return h.Branch + " with no commit"
	case h.Branch == "":
		return "the detached commit " + commit
	}
	return h.Branch + " at " + commit
}

// HeadOf returns what a part of the tree at root has checked out now.
func HeadOf(ctx context.Context, g git.Git, root string, part Part) (Head, error) {
	dir := filepath.Join(root, part.Dir)
	g = g.In(root).With("GIT_DIR=" + filepath.Join(dir, ".git"))
	// Each exits with 1 where it has no answer.
	ref, err := g.Text(ctx, "symbolic-ref", "--quiet", "HEAD")
	if err != nil && git.ExitCode(err) != 1 {
		return Head{}, unusable(dir, err)
	}
	commit, err := g.Text(ctx, "rev-parse", "--quiet", "--verify", "HEAD")
	if err != nil && git.ExitCode(err) != 1 {
		return Head{}, unusable(dir, err)
	}
	return Head{Branch: strings.TrimPrefix(ref, "refs/heads/"), Commit: commit}, nil
}

// PartOf returns the innermost of a state's parts that holds a path.
func PartOf(parts []Part, p string) Part {
	for _, part := range slices.Backward(parts) {
		if part.Dir == "." || strings.HasPrefix(p, part.Dir+"/") {
			return part
		}
	}
	return Part{}
}
