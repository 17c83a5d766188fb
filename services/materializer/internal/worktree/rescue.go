package worktree

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/host/git"
)

// unreferenced is a commit that only the worktree's registration leads to.
type unreferenced struct {
	commit string
	// where says how the registration holds it.
	where string
}

// leftDetached matches the reflog's entry for leaving a detached HEAD.
var leftDetached = regexp.MustCompile(`(?m)^checkout: moving from ([0-9a-f]{40,64}) to `)

// earlierDetachedHeads lists the commits at which a checkout has left a detached HEAD.
func earlierDetachedHeads(ctx context.Context, g git.Git) (commits []string) {
	log, _ := g.Text(ctx, "log", "--walk-reflogs", "--no-show-signature", "--format=%gs", "HEAD", "--") // With no commit there is no log.
	for _, match := range leftDetached.FindAllStringSubmatch(log, -1) {
		commits = append(commits, match[1])
	}
	return commits
}

// unreferencedCommits lists the commits that would be lost with the registration. g works in that.
func (w Worktree) unreferencedCommits(ctx context.Context, g git.Git, admin string) ([]unreferenced, error) {
	head, err := g.Lookup(ctx, "rev-parse", "--quiet", "--verify", "HEAD^{commit}")
	if err != nil {
		return nil, err
	}
	candidates := []unreferenced{{commit: head, where: "HEAD"}}
	for _, file := range []string{"rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH"} {
		commit, _ := os.ReadFile(filepath.Join(admin, file)) // Mostly there is none.
		candidates = append(candidates, unreferenced{commit: strings.TrimSpace(string(commit)), where: "the autostash"})
	}
	private, err := g.Text(ctx, "for-each-ref", "--format=%(objectname) %(refname)", "refs/worktree/")
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(private) {
		commit, ref, _ := strings.Cut(strings.TrimSpace(line), " ")
		candidates = append(candidates, unreferenced{commit: commit, where: ref})
	}
	for _, commit := range earlierDetachedHeads(ctx, g) {
		candidates = append(candidates, unreferenced{commit: commit, where: "an earlier detached HEAD"})
	}

	var found []unreferenced
	kept := []string{"--branches", "--tags", "--remotes", "--glob=refs/stash*", w.BaseCommit}
	for _, candidate := range candidates {
		if candidate.commit == "" {
			continue
		}
		beyond, err := g.Text(ctx, slices.Concat([]string{"rev-list", "-1", "--ignore-missing", candidate.commit, "--not"}, kept)...)
		if err != nil {
			return nil, err
		}
		if beyond != "" {
			found = append(found, candidate)
			kept = append(kept, candidate.commit)
		}
	}
	return found, nil
}

// Rescued is a branch that Rescue has made.
type Rescued struct {
	Branch string
	// From says where its commit was.
	From string
}

// Rescue is for a worktree whose directory has been deleted. It puts what only the
// registration still holds on branches, so that the registration can go.
func (w Worktree) Rescue(ctx context.Context, g git.Git) (rescued []Rescued, err error) {
	admin := w.adminDir()
	if admin == "" {
		return nil, nil
	}
	g = g.In(admin).With("GIT_DIR="+admin, "GIT_WORK_TREE="+admin).WithoutHooks()
	found, err := w.unreferencedCommits(ctx, g, admin)
	if err != nil {
		return nil, err
	}
	staged, err := commitIndex(ctx, g, admin)
	if err != nil {
		return nil, err
	}
	if staged != "" {
		found = append(found, unreferenced{commit: staged, where: "the index"})
	}
	for _, s := range found {
		branch := fmt.Sprintf("%s-rescued-%.8s", w.Branch, s.commit)
		if err := g.Run(ctx, "update-ref", "refs/heads/"+branch, s.commit); err != nil {
			return rescued, err
		}
		rescued = append(rescued, Rescued{Branch: branch, From: s.where})
	}
	return rescued, nil
}

// commitIndex returns a commit of what is staged, or "" if nothing is.
func commitIndex(ctx context.Context, g git.Git, admin string) (string, error) {
	if _, err := os.Stat(filepath.Join(admin, "index")); err != nil {
		return "", nil // The worktree was never checked out.
	}
	// An index that is damaged, or has conflicts, gives no tree.
	tree, err := g.Text(ctx, "write-tree")
	if git.ExitCode(err) > 0 {
		return "", nil
	} else if err != nil {
		return "", err
	}
	head, err := g.Lookup(ctx, "rev-parse", "--quiet", "--verify", "HEAD^{commit}")
	if head == "" {
		return "", err
	}
	return g.CommitAsRecoup(ctx, tree, head, "Work that was staged in a deleted worktree")
}
