package worktree

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/repository"
)

// reflogMark is the first entry in the reflog of the task's branch. It proves the
// branch to be Recoup's own, and `git branch -m` carries it to a new name.
func (w Worktree) reflogMark() string {
	return "recoup: made for " + strings.Join(strings.Fields(w.Path), " ")
}

// markedBranches returns the branches that have the mark: the task's, and any copies of it.
func (w Worktree) markedBranches(ctx context.Context, g git.Git) (names []string, err error) {
	entries, err := g.Paths(ctx, "log", "--walk-reflogs", "--no-show-signature", "-z", "--format=%gD %gs",
		"--fixed-strings", "--grep-reflog="+w.reflogMark(), "--ignore-missing", "--branches", "--")
	for _, entry := range entries {
		selector, reason, _ := strings.Cut(entry, " ")
		if name, _, _ := strings.Cut(selector, "@{"); reason == w.reflogMark() {
			names = append(names, strings.TrimPrefix(name, "refs/heads/"))
		}
	}
	return names, err
}

// findBranch returns the task's branch by its present name, or "" if it is gone.
// current is the branch that the worktree has checked out, if any.
func (w Worktree) findBranch(ctx context.Context, g git.Git, record *pb.Checkout, current string) (name, tip string, err error) {
	repo := repository.At(g, w.CommonDir)
	name = record.GetBranch()
	if current != name {
		if name, err = w.searchBranch(ctx, repo.Git(), record, current); name == "" || err != nil {
			return "", "", err
		}
	}
	if tip, err = repo.Commit(ctx, "refs/heads/"+name); tip == "" {
		return "", "", err
	}
	return name, tip, nil
}

func (w Worktree) searchBranch(ctx context.Context, g git.Git, record *pb.Checkout, current string) (string, error) {
	recorded := record.GetBranch()
	marked, err := w.markedBranches(ctx, g)
	if err != nil {
		return "", err
	}
	// `git branch -M main` puts the mark on the user's own branch.
	marked = slices.DeleteFunc(marked, func(name string) bool { return name != recorded && name == record.GetBaseBranch() })
	switch {
	case slices.Contains(marked, recorded):
		return recorded, nil
	case slices.Contains(marked, current):
		return current, nil
	case len(marked) > 0:
		return marked[0], nil
	}
	// Reflogs expire, so the name alone must do, unless somebody else has since made a branch of it.
	// A name that Recoup chose ends with the task's id, and nobody else would take that.
	log, _ := g.Text(ctx, "log", "--walk-reflogs", "--no-show-signature", "--format=%gs", "refs/heads/"+recorded, "--") // It may be gone.
	if strings.Contains(log, "branch: Created from") && !strings.Contains(recorded, filepath.Base(filepath.Dir(w.Path))) {
		return "", nil
	}
	return recorded, nil
}

// isTakenOnRemote reports whether a remote, as last fetched, has a branch of the task's
// name that does not end in the task's own work. A push would add to that branch.
func (w Worktree) isTakenOnRemote(ctx context.Context, g git.Git, s State) (bool, error) {
	tips, err := repository.At(g, w.CommonDir).Git().Text(ctx, "for-each-ref", "--format=%(objectname)", "refs/remotes/*/"+s.Branch)
	if tips == "" || err != nil {
		return false, err
	}
	if s.Head == "" {
		return true, nil // There is no reflog to tell whose they are.
	}
	own, err := OwnCommits(ctx, w.in(g))
	return slices.ContainsFunc(strings.Fields(tips), func(tip string) bool { return !own[tip] }), err
}

// CheckOnBranch refuses a worktree that is not on the task's branch. The
// command that it gives brings all the work along, committed or not.
func (w Worktree) CheckOnBranch(ctx context.Context, g git.Git, record *pb.Checkout, s State) error {
	if s.Branch != "" && s.Current == s.Branch {
		return nil
	}
	g = w.in(g)
	isAncestor := func(older, newer string) bool { return g.Run(ctx, "merge-base", "--is-ancestor", older, newer) == nil }
	var advice string
	switch {
	case s.Head == "":
		// Every file then counts as uncommitted, and none changes.
		start := cmp.Or(s.Tip, record.GetBranchTip(), record.GetBaseCommit())
		ref := "refs/heads/" + cmp.Or(s.Branch, record.GetBranch())
		advice = commands.Join("git", "update-ref", ref, start) + " && " + commands.Join("git", "symbolic-ref", "HEAD", ref)
	case s.Branch == "":
		advice = commands.Join("git", "switch", "-c", record.GetBranch())
	case isAncestor(s.Tip, s.Head):
		advice = commands.Join("git", "switch", "-C", s.Branch)
	case isAncestor(s.Head, s.Tip):
		advice = commands.Join("git", "switch", "--merge", s.Branch)
	default:
		advice = commands.Join("git", "switch", "-C", s.Branch) + " && " + commands.Join("git", "merge", "--autostash", fmt.Sprintf("%.12s", s.Tip))
	}
	where := "a detached HEAD"
	if s.Current != "" {
		where = s.Current
	}
	return apierr.Fault(apierr.PublishFailed, nil, "%s is on %s, and no longer on the task's branch; to take the work there, run `%s` in %s", filepath.Base(w.Path), where, advice, w.Path)
}

// BranchOutcome is what DropBranch did.
type BranchOutcome struct {
	// Name is empty if the task has no branch any more.
	Name, Tip string
	// KeptBecause says why the branch stays. It is empty if the branch was deleted.
	KeptBecause string
	// MergedInto is the ref that has the work of a deleted branch, if it had any.
	MergedInto string
}

// DropBranch deletes the task's branch if Recoup made it and the base has all its work.
func (w Worktree) DropBranch(ctx context.Context, g git.Git, record *pb.Checkout) (outcome BranchOutcome, err error) {
	if !w.hasRepository() {
		return outcome, nil
	}
	err = repository.At(g, w.CommonDir).Locked(ctx, func(g git.Git) error {
		if outcome.Name, outcome.Tip, err = w.findBranch(ctx, g, record, ""); outcome.Name == "" {
			return err
		}
		if err := w.decideBranch(ctx, g, record, &outcome); err != nil || outcome.KeptBecause != "" {
			return err
		}
		if err := g.Run(ctx, "update-ref", "-d", "refs/heads/"+outcome.Name, outcome.Tip); err != nil {
			return err
		}
		// Like `git branch -d`, drop its upstream too. Most have none, which is this command's only likely failure.
		_ = g.Run(ctx, "config", "--local", "--remove-section", "branch."+outcome.Name)
		return nil
	})
	return outcome, err
}

func (w Worktree) decideBranch(ctx context.Context, g git.Git, record *pb.Checkout, outcome *BranchOutcome) error {
	marked, err := w.markedBranches(ctx, g)
	if err != nil {
		return err
	}
	if holder := holderOf(ctx, g, outcome.Name); holder != "" {
		outcome.KeptBecause = "it is checked out in " + holder
		return nil
	}
	if outcome.Tip != record.GetBaseCommit() {
		if outcome.MergedInto, err = baseWithWork(ctx, g, record, outcome.Name, outcome.Tip); outcome.MergedInto == "" {
			outcome.KeptBecause = "it has work that its base lacks"
			return err
		}
	}
	if !slices.Contains(marked, outcome.Name) {
		outcome.KeptBecause = "nothing shows that Recoup made it"
	}
	return nil
}

// holderOf returns the checkout that has a branch, or "".
func holderOf(ctx context.Context, g git.Git, branch string) string {
	list, _ := g.Text(ctx, "worktree", "list", "--porcelain")
	for block := range strings.SplitSeq(list, "\n\n") {
		if lines := strings.Split(block, "\n"); slices.Contains(lines, "branch refs/heads/"+branch) {
			return strings.TrimPrefix(lines[0], "worktree ")
		}
	}
	return ""
}
