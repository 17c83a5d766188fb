package worktree

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/host/git"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// baseRefs returns the refs that stand for a task's base now: its branch here, and on
// each remote. If there is none, as after a tag or a deleted branch, the usual defaults do.
func baseRefs(ctx context.Context, g git.Git, record *pb.Checkout) ([]string, error) {
	names := [][]string{{"HEAD", "main", "master"}}
	if branch := record.GetBaseBranch(); branch != "" {
		renamed, err := NewNamesOf(ctx, g, branch)
		if err != nil {
			return nil, err
		}
		names = slices.Insert(names, 0, append(renamed, branch))
	}
	for _, group := range names {
		args := []string{"for-each-ref", "--format=%(refname)"}
		for _, name := range group {
			args = append(args, "refs/heads/"+name, "refs/remotes/*/"+name)
		}
		listing, err := g.Text(ctx, args...)
		// A pattern also matches all that is below it.
		refs := slices.DeleteFunc(strings.Fields(listing), func(ref string) bool {
			return !slices.ContainsFunc(group, func(name string) bool { return strings.HasSuffix(ref, "/"+name) })
		})
		if len(refs) > 0 || err != nil {
			return refs, err
		}
	}
	return nil, nil
}

// NewNamesOf returns what a local branch that is gone has been renamed to.
func NewNamesOf(ctx context.Context, g git.Git, branch string) ([]string, error) {
	if exists, err := g.Holds(ctx, "show-ref", "--quiet", "--verify", "refs/heads/"+branch); exists || err != nil {
		return nil, err
	}
	prefix := "Branch: renamed refs/heads/" + branch + " to "
	entries, err := g.Paths(ctx, "log", "--walk-reflogs", "--no-show-signature", "-z", "--format=%gD",
		"--fixed-strings", "--grep-reflog="+prefix, "--ignore-missing", "--branches", "--")
	for i, selector := range entries {
		name, _, _ := strings.Cut(selector, "@{")
		entries[i] = strings.TrimPrefix(name, "refs/heads/")
	}
	return entries, err
}

// rebaseStart matches the reflog's entry for the commit that a rebase builds on.
var rebaseStart = regexp.MustCompile(`^(rebase|pull)[^:]*\(start\): checkout `)

// rebaseTargets returns the commits that a checkout has been rebased onto, and that other
// branches have. A rebase that only tidies the work builds on one that no other branch has.
func rebaseTargets(ctx context.Context, g git.Git, record *pb.Checkout) (targets []string, err error) {
	entries, err := g.Paths(ctx, "log", "--walk-reflogs", "--no-show-signature", "-z", "--format=%H %gs", "HEAD", "--")
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		commit, reason, _ := strings.Cut(entry, " ")
		if !rebaseStart.MatchString(reason) {
			continue
		}
		// A ref that has HEAD too may be the task's own branch, by any name, here or on a remote.
		others, err := g.Text(ctx, "for-each-ref", "--format=%(refname)", "--contains="+commit, "--no-contains=HEAD", "refs/heads/", "refs/remotes/")
		if err != nil {
			return nil, err
		}
		isOthers := func(ref string) bool {
			return !strings.HasSuffix(ref, "/"+record.GetBranch()) && !strings.HasSuffix(ref, "/"+record.GetRemoteBranch())
		}
		if slices.ContainsFunc(strings.Fields(others), isOthers) {
			targets = append(targets, commit)
		}
	}
	return targets, nil
}

// mergeBase returns the newest commit of the base that head has, so that what
// lies beyond it is the task's own work.
func mergeBase(ctx context.Context, g git.Git, record *pb.Checkout, head string) (string, error) {
	start := record.GetBaseCommit()
	if head == "" || head == start {
		return start, nil
	}
	tips, err := baseRefs(ctx, g, record)
	if err != nil {
		return "", err
	}
	// A task that goes on from a remote's branch may have pulled more of it.
	if ref := record.GetBaseRef(); ref != "" && !slices.Contains(tips, ref) {
		if exists, _ := g.Holds(ctx, "show-ref", "--quiet", "--verify", ref); exists {
			tips = append(tips, ref)
		}
	}
	// Work that was moved to another branch stands on that one now.
	targets, err := rebaseTargets(ctx, g, record)
	if err != nil {
		return "", err
	}
	listing, err := g.Lookup(ctx, slices.Concat([]string{"merge-base", "--all", head, start}, tips, targets)...)
	if err != nil {
		return "", err
	}
	// There are two once a base is merged that lacks the start. From the start, all of that would show.
	found := slices.DeleteFunc(strings.Fields(listing), func(commit string) bool { return commit == start })
	if len(found) == 0 {
		return start, nil
	}
	return beforeOwnWork(ctx, g, found[0], start)
}

// madeHere matches what a checkout's reflog says of a commit that was made in it.
var madeHere = regexp.MustCompile(`^(commit|cherry-pick|revert|am)\b|^(rebase|pull)[^:]*\((pick|reword|edit|squash|fixup|merge|continue)\):|^(merge|pull)[^:]*: Merge made by`)

// SyncedWith begins the reflog's entry for a sync. The base's commit follows it.
const SyncedWith = "recoup: sync with "

// OwnCommits returns the commits that were made in a checkout.
func OwnCommits(ctx context.Context, g git.Git) (map[string]bool, error) {
	entries, err := g.Paths(ctx, "log", "--walk-reflogs", "--no-show-signature", "-z", "--format=%H %gs", "HEAD", "--")
	own := map[string]bool{}
	for _, entry := range entries {
		if id, reason, _ := strings.Cut(entry, " "); madeHere.MatchString(reason) {
			own[id] = true
		} else if base, isSync := strings.CutPrefix(reason, SyncedWith); isSync {
			// Ignore the error: git may have dropped the commits of an old sync, and they then matter no more.
			made, _ := g.Text(ctx, "rev-list", id, "^"+base, "--")
			for commit := range strings.FieldsSeq(made) {
				own[commit] = true
			}
		}
	}
	return own, err
}

// beforeOwnWork steps back from a commit of the base over the commits that were made in
// this checkout. The base has those once the work has been merged into it, or pushed.
func beforeOwnWork(ctx context.Context, g git.Git, commit, start string) (string, error) {
	own, err := OwnCommits(ctx, g)
	if !own[commit] || err != nil {
		return commit, err
	}

	// Children come before their parents, so one pass follows every line of own commits.
	history, err := g.Text(ctx, "rev-list", "--topo-order", "--parents", commit, "--not", start, "--")
	if err != nil {
		return "", err
	}
	frontier := []string{commit}
	for line := range strings.Lines(history) {
		ids := strings.Fields(line)
		if own[ids[0]] && slices.Contains(frontier, ids[0]) {
			frontier = slices.DeleteFunc(frontier, func(id string) bool { return id == ids[0] })
			frontier = append(frontier, ids[1:]...)
		}
	}
	if len(frontier) == 0 {
		return start, nil
	}
	newest, err := g.Text(ctx, append([]string{"merge-base", "--independent"}, frontier...)...)
	first, _, _ := strings.Cut(newest, "\n")
	return first, err
}

// baseWithWork returns the ref of the base that has all the work up to tip, or "".
func baseWithWork(ctx context.Context, g git.Git, record *pb.Checkout, branch, tip string) (string, error) {
	refs, err := baseRefs(ctx, g, record)
	if err != nil {
		return "", err
	}
	for _, ref := range refs {
		if ref == "refs/heads/"+branch {
			continue
		}
		merged, err := g.Holds(ctx, "merge-base", "--is-ancestor", tip, ref)
		if err != nil {
			return "", err
		}
		if merged || hasSameChanges(ctx, g, ref, tip) {
			return ref, nil
		}
	}
	return "", nil
}

// hasSameChanges reports whether merging tip into ref is known to change nothing, as
// after a squash or a rebase. Git before 2.38 cannot tell, and the answer is then no.
func hasSameChanges(ctx context.Context, g git.Git, ref, tip string) bool {
	// Commits that cancel out would pass, although no other branch has ever had them.
	if unchanged, err := g.Holds(ctx, "diff", "--quiet", "--no-ext-diff", ref+"..."+tip, "--"); unchanged || err != nil {
		return false
	}
	// A driver such as "ours" drops one side's changes, and calls that a clean merge.
	drivers, err := g.Lookup(ctx, "config", "--name-only", "--get-regexp", `^merge\..*\.driver$`)
	if err != nil {
		return false
	}
	for driver := range strings.Lines(drivers) {
		g = g.WithSetting(strings.TrimSpace(driver), "false")
	}
	merged, mergeErr := g.Text(ctx, "merge-tree", "--write-tree", ref, tip)
	present, err := g.Text(ctx, "rev-parse", ref+"^{tree}")
	return mergeErr == nil && err == nil && merged == present
}
