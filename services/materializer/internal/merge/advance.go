package merge

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/move"
	"github.com/recoup/recoup/services/materializer/internal/repository"
	"github.com/recoup/recoup/services/materializer/internal/worktree"
)

// Advance moves the user's branches forward. One that has its commit already is passed over.
func (m Merger) Advance(ctx context.Context, advances []*pb.Advance) error {
	var moves []move.Move
	for _, advance := range advances {
		planned, isNeeded, err := m.planAdvance(ctx, advance)
		if err != nil {
			return git.Quote(err, apierr.RepositoryUnusable, "git cannot read %s", advance.GetRepository())
		}
		if slices.ContainsFunc(moves, func(other move.Move) bool { return other.CommonDir == planned.CommonDir && other.Ref == planned.Ref }) {
			return apierr.Fault(apierr.SyncRefused, nil, "two of the task's worktrees would land on %s of %s; detach one, or leave out --into", advance.GetBranch(), advance.GetRepository())
		}
		if isNeeded {
			moves = append(moves, planned)
		}
	}
	if len(moves) == 0 {
		return nil
	}
	leftBehind, err := m.Mover.Do(ctx, m.Git, moves)
	if err != nil {
		return explainMove(err, "the landing")
	}
	for _, file := range leftBehind {
		m.Op.Notef("Warning: %s changed or could not be written just then. It was left as it is, and so lacks what has landed.", file)
	}
	for _, made := range moves {
		if made.Checkout != nil {
			m.afterMerge(ctx, made)
		}
	}
	return nil
}

func (m Merger) planAdvance(ctx context.Context, advance *pb.Advance) (planned move.Move, isNeeded bool, _ error) {
	repo, err := m.Repos.Open(ctx, m.Git, advance.GetRepository())
	if err != nil {
		return planned, false, err
	}
	g, from, to := repo.Git(), advance.GetFromCommit(), advance.GetToCommit()
	planned = move.Move{CommonDir: repo.CommonDir, Ref: "refs/heads/" + advance.GetBranch(), From: from, To: to, Reason: "recoup: land"}
	tip, err := repo.Commit(ctx, planned.Ref)
	if err != nil {
		return planned, false, err
	}
	if tip != from {
		// A crash may have kept the answer from an earlier call.
		if hasLanded, _ := g.IsAncestor(ctx, to, tip); hasLanded {
			return planned, false, nil
		}
		return planned, false, explainMove(move.ErrStale, "the landing")
	}
	if isForward, err := g.IsAncestor(ctx, from, to); err != nil {
		return planned, false, err
	} else if !isForward {
		return planned, false, apierr.Invalid("%s would not move forward, so nothing was changed", advance.GetBranch())
	}
	if planned.Checkout, err = findCheckout(ctx, m.Git, repo, planned.Ref); planned.Checkout != nil {
		planned.Checkout.Files = move.Trees{From: from, To: to}
		planned.Checkout.Index = planned.Checkout.Files
	}
	return planned, from != to, err
}

// findCheckout returns where a branch is checked out, or nil. It refuses one that git is amid work on.
func findCheckout(ctx context.Context, g git.Git, repo *repository.Repository, ref string) (*move.Checkout, error) {
	if isRebased(repo.CommonDir, ref) {
		return nil, apierr.Fault(apierr.SyncRefused, nil, "%s is being rebased in %s, so nothing was changed; finish that, and try again", ref, repo.Name)
	}
	dirs, err := checkoutsOf(ctx, repo, ref)
	if err != nil || len(dirs) == 0 {
		return nil, err
	}
	if len(dirs) > 1 {
		return nil, apierr.Fault(apierr.SyncRefused, nil, "%s is checked out in both %s and %s, so nothing was changed; switch one of them", ref, dirs[0], dirs[1])
	}
	state, err := worktree.InspectOperation(ctx, g.In(dirs[0]), dirs[0])
	if err != nil {
		return nil, err
	}
	if unfinished := state.Unfinished(); unfinished != nil {
		return nil, apierr.Fault(apierr.SyncRefused, nil, "nothing was changed, because %s", apierr.From(unfinished).Message)
	}
	return &move.Checkout{Dir: dirs[0], GitDir: state.GitDir}, nil
}

func checkoutsOf(ctx context.Context, repo *repository.Repository, ref string) (dirs []string, _ error) {
	lines, err := repo.Git().Paths(ctx, "worktree", "list", "--porcelain", "-z")
	var dir string
	for _, line := range lines {
		if path, isNext := strings.CutPrefix(line, "worktree "); isNext {
			dir = filepath.Clean(path)
		}
		if line != "branch "+ref {
			continue
		}
		// For a submodule, or a git directory that lies apart, git lists that in place of the checkout.
		if dir == repo.CommonDir {
			dir = repo.Checkout
		}
		if _, err := os.Lstat(filepath.Join(dir, ".git")); !paths.IsMissing(err) {
			dirs = append(dirs, dir)
		}
	}
	return dirs, err
}

// isRebased reports whether any checkout is amid a rebase of a branch. Its HEAD is detached meanwhile.
func isRebased(commonDir, ref string) bool {
	gitDirs := []string{commonDir}
	linked, _ := os.ReadDir(filepath.Join(commonDir, "worktrees")) // Many repositories have none.
	for _, entry := range linked {
		gitDirs = append(gitDirs, filepath.Join(commonDir, "worktrees", entry.Name()))
	}
	for _, gitDir := range gitDirs {
		for _, kind := range []string{"rebase-merge", "rebase-apply"} {
			if name, _ := os.ReadFile(filepath.Join(gitDir, kind, "head-name")); strings.TrimSpace(string(name)) == ref {
				return true
			}
		}
	}
	return false
}

// afterMerge does what `git merge --ff-only` does last. As there, a failure undoes nothing.
func (m Merger) afterMerge(ctx context.Context, made move.Move) {
	g := m.Git.In(made.Checkout.Dir)
	err := g.Run(ctx, "update-ref", "--no-deref", "ORIG_HEAD", made.From)
	if err == nil {
		err = g.Run(ctx, "hook", "run", "--ignore-missing", "post-merge", "--", "0")
	}
	if err != nil {
		m.Op.Notef("Warning: the work has landed, but your post-merge hook failed: %s", git.Reason(err))
	}
}
