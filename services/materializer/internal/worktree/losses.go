package worktree

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/host/git"
)

// Losses lists what would be gone for good with the worktree. `git worktree remove` would
// count only what `git status` shows. gateOutput has the absolute paths that the gate built.
func (w Worktree) Losses(ctx context.Context, g git.Git, s State, gateOutput []string) ([]string, error) {
	losses, err := w.moduleLosses(ctx, g)
	if err != nil || s.Condition == Deleted {
		return losses, err // Rescue keeps all else of a deleted worktree.
	}
	if s.Problem != nil {
		return nil, s.Problem
	}
	if s.Operation != NoOperation {
		losses = append(losses, fmt.Sprintf(".git (a `git %s` is half done)", s.Operation))
	}
	for _, sub := range s.UnfinishedSubmodules {
		// A conflict with no operation is listed below, as a change.
		if sub.Operation != NoOperation {
			name, _ := filepath.Rel(w.Path, sub.Path) // It lies within.
			losses = append(losses, fmt.Sprintf("%s/.git (a `git %s` is half done)", filepath.ToSlash(name), sub.Operation))
		}
	}
	unreferencedCommits, err := w.unreferencedCommits(ctx, w.in(g), s.GitDir)
	if err != nil {
		return nil, err
	}
	for _, stray := range unreferencedCommits {
		losses = append(losses, fmt.Sprintf(".git (%s has commits that are on no branch, up to %.12s)", stray.where, stray.commit))
	}

	links := w.IntactSetupLinks()
	isRecoups := func(name string) bool {
		full := filepath.Join(w.Path, name)
		if was, prepared := w.Prepared[name]; prepared && (was == setupsOwn || was == stamp(full)) {
			return true
		}
		return slices.Contains(links, name) || slices.Contains(gateOutput, full)
	}
	files, err := fileLosses(ctx, g, w.Path, "", isRecoups)
	return append(losses, files...), err
}

// moduleLosses lists the submodules with commits that none of their remotes has.
func (w Worktree) moduleLosses(ctx context.Context, g git.Git) (losses []string, err error) {
	for _, dir := range w.moduleRepositories() {
		// Its own setting for the work tree may name a directory that is gone.
		unpushed, err := hasUnpushed(ctx, g.In(dir).With("GIT_DIR="+dir, "GIT_WORK_TREE="+dir))
		if err != nil {
			return nil, err
		}
		if unpushed {
			losses = append(losses, filepath.Base(dir)+"/ (work in a submodule: commits that are not pushed)")
		}
	}
	return losses, nil
}

// hasUnpushed reports whether a submodule's repository has commits that exist nowhere else.
func hasUnpushed(ctx context.Context, g git.Git) (bool, error) {
	found, err := g.Text(ctx, "rev-list", "-1", "--ignore-missing", "HEAD", "--branches", "--glob=refs/stash*", "--not", "--remotes", "--tags", "--")
	if found != "" || err != nil {
		return found != "", err
	}

	// A tag, or a HEAD that `git submodule update` has left, mostly leads to a commit that
	// was fetched. So of those commits, only the ones that were made here count.
	if head, err := g.Lookup(ctx, "rev-parse", "--quiet", "--verify", "HEAD^{commit}"); head == "" {
		return false, err
	}
	own, err := OwnCommits(ctx, g)
	if len(own) == 0 || err != nil {
		return false, err
	}
	unpushed, err := g.Text(ctx, slices.Concat([]string{"rev-list", "--ignore-missing", "--tags"}, earlierDetachedHeads(ctx, g), []string{"--not", "--remotes", "--"})...)
	return slices.ContainsFunc(strings.Fields(unpushed), func(commit string) bool { return own[commit] }), err
}

// fileLosses lists the files that no commit has, in the checkout at top/prefix and in its submodules.
func fileLosses(ctx context.Context, g git.Git, top, prefix string, isRecoups func(name string) bool) (losses []string, err error) {
	dir := filepath.Join(top, prefix)
	inDir := g.In(dir).With("GIT_CEILING_DIRECTORIES=" + filepath.Dir(dir))
	lose := func(name, why string) {
		if !isRecoups(prefix + name) {
			losses = append(losses, prefix+name+" ("+why+")")
		}
	}
	status, err := inDir.Paths(ctx, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=dirty")
	if err != nil {
		return nil, err
	}
	for _, line := range status {
		lose(line[3:], "not committed")
	}
	ignored, err := inDir.Ignored(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range ignored {
		if !holdsNoFile(filepath.Join(dir, name)) {
			lose(name, "ignored by git")
		}
	}
	unseen, err := Unseen(ctx, inDir, dir)
	if err != nil {
		return nil, err
	}
	for _, u := range unseen.Files {
		lose(u.Path, u.Why)
	}

	for _, name := range unseen.Submodules {
		sub := filepath.Join(dir, name)
		// A repository that was cloned in place has no copy among the worktree's modules.
		if info, err := os.Lstat(filepath.Join(sub, ".git")); err == nil && info.IsDir() {
			if unpushed, err := hasUnpushed(ctx, g.In(sub)); err != nil {
				return nil, err
			} else if unpushed {
				lose(name+"/", "work in a submodule: commits that are not pushed")
			}
		}
		inner, err := fileLosses(ctx, g, top, path.Join(prefix, name)+"/", isRecoups)
		if err != nil {
			return nil, err
		}
		losses = append(losses, inner...)
	}
	return losses, nil
}

// holdsNoFile reports whether a path is a directory with nothing but directories below it.
func holdsNoFile(dir string) bool {
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return false
	}
	entries, err := os.ReadDir(dir)
	return err == nil && !slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return !holdsNoFile(filepath.Join(dir, entry.Name())) })
}
