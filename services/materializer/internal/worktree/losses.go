package worktree

import (
	"context"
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
	ignored, err := g.Text(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	if err != nil {
		return nil, err
	}
	for name := range strings.FieldsFuncSeq(ignored, isNUL) {
		if w.Furnishings[name] != stamp(filepath.Join(w.Path, name)) {
			losses = append(losses, name+" (ignored by git)")
		}
	}
	adrift, err := g.Text(ctx, "rev-list", "--count", "HEAD", "--not", "--branches", "--tags", "--remotes", w.BaseCommit)
	if err != nil {
		return nil, err
	} else if adrift != "0" {
		losses = append(losses, "HEAD (commits that are on no branch)")
	}
	// A submodule's repository is kept with the worktree, and goes with it.
	inner, err := g.Text(ctx, "submodule", "--quiet", "foreach", "--recursive",
		`test -z "$(git rev-list -1 HEAD --branches --glob=refs/stash* --not --remotes --tags; git status --porcelain --ignored)" || echo "$displaypath/ (work in a submodule)"`)
	return append(losses, strings.FieldsFunc(inner, func(r rune) bool { return r == '\n' })...), err
}
