package worktree

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/recoup/recoup/internal/git"
)

// Losses lists what exists only in the worktree. `git worktree remove` would
// count neither ignored files nor commits that no branch has.
func (w Worktree) Losses(ctx context.Context, g git.Git) (losses []string, err error) {
	g = g.In(w.Path)
	status, err := g.Text(ctx, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal", "--ignore-submodules=none")
	if err != nil {
		return nil, err
	}
	for line := range strings.FieldsFuncSeq(status, isNUL) {
		losses = append(losses, line[3:]+" (not committed)")
	}
	tagged, err := g.Text(ctx, "ls-files", "-z", "-v", "--stage")
	if err != nil {
		return nil, err
	}
	hasSubmodules := false
	for line := range strings.FieldsFuncSeq(tagged, isNUL) {
		if hasSubmodules = hasSubmodules || strings.HasPrefix(line[2:], "160000"); line[0] == 'H' {
			continue
		}
		_, name, _ := strings.Cut(line, "\t")
		if _, err := os.Lstat(filepath.Join(w.Path, name)); err == nil {
			losses = append(losses, name+" (git is told not to look at it)")
		}
	}
	ignored, err := ignoredPaths(ctx, g)
	if err != nil {
		return nil, err
	}
	for _, name := range ignored {
		if was := w.Furnishings[name]; was != setupsOwn && (was == "" || was != stamp(filepath.Join(w.Path, name))) {
			losses = append(losses, name+" (ignored by git)")
		}
	}
	adrift, err := g.Text(ctx, "rev-list", "--count", "HEAD", "--not", "--branches", "--tags", "--remotes", w.BaseCommit)
	if err != nil {
		return nil, err
	} else if adrift != "0" {
		losses = append(losses, "HEAD (commits that are on no branch)")
	}
	// `git submodule` is a script that needs sed and more, which a host may lack.
	if !hasSubmodules {
		return losses, nil
	}
	// A submodule's repository is kept with the worktree, and goes with it.
	inner, err := g.Text(ctx, "submodule", "--quiet", "foreach", "--recursive",
		`test -z "$(git rev-list -1 HEAD --branches --glob=refs/stash* --not --remotes --tags; git status --porcelain --ignored)" || echo "$displaypath/ (work in a submodule)"`)
	return append(losses, strings.FieldsFunc(inner, func(r rune) bool { return r == '\n' })...), err
}
