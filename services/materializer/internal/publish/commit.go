package publish

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/services/materializer/internal/worktree"
)

// work is the work in one worktree that is known to be the task's, and on its branch.
type work struct {
	op *operation.Op
	// git acts as the user, with their hooks.
	git        git.Git
	name       string
	state      worktree.State
	setupLinks []string
	// whole refuses a commit that leaves any of the work out.
	whole bool
}

// commit commits all the work, and names whatever it leaves out. Unless a push
// follows, it also says so if there is nothing that it can commit.
func (w work) commit(ctx context.Context, message string, pushFollows bool) error {
	if w.whole && w.isClean(ctx) {
		return nil
	}
	committed, skipped, err := w.commitOnce(ctx, message)
	if err != nil {
		return err
	}
	if committed && w.whole {
		// A hook may have changed files, as a formatter does. Ignore the error: noteLeftOut meets it too.
		if changed, _ := w.uncommitted(ctx); len(changed) > 0 {
			w.state.Operation = worktree.NoOperation
			if _, skipped, err = w.commitOnce(ctx, message); err != nil {
				return err
			}
		}
	}

	isWork, err := w.noteLeftOut(ctx, skipped)
	switch {
	case err != nil:
		return git.Quote(err, apierr.PublishFailed, "git cannot tell what is left uncommitted in %s", w.name)
	case w.whole && isWork:
		return apierr.Fault(apierr.PublishFailed, nil,
			"some of the work in %s cannot be committed, so the gate would judge other files than would land; deal with what is named above, and try again", w.name)
	case committed || pushFollows || w.whole:
	case isWork:
		return apierr.Fault(apierr.PublishFailed, nil, "nothing was committed, since the changes in %s are all of a kind that must be left out", w.name)
	default:
		w.op.Notef("%s has nothing to commit.", w.name)
	}
	return nil
}

// isClean reports whether there is known to be nothing to commit, and nothing that a commit would leave out.
func (w work) isClean(ctx context.Context) bool {
	if changed, err := w.uncommitted(ctx); len(changed) > 0 || err != nil || w.state.Operation != worktree.NoOperation {
		return false
	}
	unseen, err := worktree.Unseen(ctx, w.git, w.state.Path)
	return err == nil && len(unseen.Files) == 0
}

func (w work) commitOnce(ctx context.Context, message string) (committed bool, skipped git.Skipped, _ error) {
	err := w.state.WithIndex(ctx, w.git, func(g git.Git) (err error) {
		if skipped, err = w.stage(ctx, g.WithoutHooks()); err != nil {
			return git.Quote(err, apierr.PublishFailed, "git could not add the changes in %s", w.name)
		}
		unchanged, err := g.Holds(ctx, "diff-index", "--cached", "--quiet", "--ignore-submodules=none", "HEAD", "--")
		if err != nil {
			return git.Quote(err, apierr.PublishFailed, "git could not compare the changes in %s", w.name)
		}
		// A merge is recorded even if it changes no file.
		if unchanged && w.state.Operation != worktree.Merge {
			return nil
		}
		committed = true
		return w.runCommit(ctx, g, message)
	})
	if err != nil || !committed {
		return false, skipped, err
	}
	summary, err := w.git.Text(ctx, "log", "-1", "--no-show-signature", "--format=%h %s")
	if err == nil {
		w.op.Notef("Committed %s: %s", w.name, summary)
	}
	return true, skipped, err
}

// stage adds all that belongs in a commit. What does not is left out also if the agent has staged it.
func (w work) stage(ctx context.Context, g git.Git) (git.Skipped, error) {
	// What a merge has staged is somebody's commit already.
	if w.state.Operation != worktree.NoOperation {
		return g.AddAll(ctx, w.setupLinks)
	}
	// An entry is ":OLD-MODE NEW-MODE ...", and its path follows.
	added, err := g.Paths(ctx, "diff-index", "--cached", "-z", "--no-renames", "--diff-filter=A", "--ignore-submodules=none", "HEAD", "--")
	if err != nil {
		return git.Skipped{}, err
	}
	for pair := range slices.Chunk(added, 2) {
		path, isPointer := pair[1], strings.HasPrefix(pair[0], ":000000 160000")
		if slices.Contains(w.setupLinks, path) || isPointer && !isSubmodule(ctx, g, path) {
			if err := g.Run(ctx, "update-index", "--force-remove", "--", path); err != nil {
				return git.Skipped{}, err
			}
		}
	}
	return g.AddAll(ctx, w.setupLinks)
}

func isSubmodule(ctx context.Context, g git.Git, path string) bool {
	return g.Run(ctx, "config", "--file=.gitmodules", "--fixed-value", "--get-regexp", `^submodule\..*\.path$`, path) == nil
}

func (w work) runCommit(ctx context.Context, g git.Git, message string) error {
	hook, err := g.FindFailedHook(func(g git.Git) error {
		// Under some settings, git would drop a message that begins with #.
		return g.Pipe(ctx, strings.NewReader(message), nil, "commit", "--quiet", "--cleanup=whitespace", "--file=-")
	})
	if err == nil {
		return nil
	}
	const kept = "The changes are still there"
	signs, _ := g.Lookup(ctx, "config", "--type=bool", "--get", "commit.gpgSign")
	switch {
	case hook != "":
		return git.Fault(err, apierr.PublishFailed, "your %s hook refused the commit in %s; mend what it asks for, and commit again. %s", hook, w.name, kept)
	case g.Run(ctx, "var", "GIT_AUTHOR_IDENT") != nil || g.Run(ctx, "var", "GIT_COMMITTER_IDENT") != nil:
		return git.Fault(err, apierr.PublishFailed, "git does not know who you are; set user.name and user.email with `git config`, and commit again. %s", kept)
	case signs == "true" && git.StderrContains(err, "failed to write commit object"):
		return git.Fault(err, apierr.PublishFailed, "git could not sign the commit in %s (%s); Recoup cannot ask for a pass phrase, so a key must be unlocked in its agent. %s", w.name, git.Reason(err), kept)
	}
	return git.Quote(err, apierr.PublishFailed, "git refused the commit in %s", w.name)
}

// noteLeftOut names all that is still not committed, and why. It reports whether any of it is the task's work.
func (w work) noteLeftOut(ctx context.Context, skipped git.Skipped) (isWork bool, err error) {
	changed, err := w.uncommitted(ctx)
	if err != nil {
		return false, err
	}
	unseen, err := worktree.Unseen(ctx, w.git, w.state.Path)
	if err != nil {
		return false, err
	}
	leave := func(path, why string) {
		isWork = true
		w.op.Notef("Left out %s/%s: %s.", w.name, path, why)
	}
	var byHook []string
	for _, path := range changed {
		switch {
		case slices.Contains(skipped.Repositories, path):
			leave(path, "it is a git repository of its own. To commit its files, delete its .git; or add it with `git submodule add`")
		case slices.Contains(unseen.Submodules, path):
			leave(path, "the changes are inside a submodule; commit and push them there first")
		default:
			byHook = append(byHook, path)
		}
	}
	for _, file := range unseen.Files {
		leave(file.Path, file.Why)
	}
	for _, path := range skipped.Excluded {
		w.op.Notef("Left out %s/%s: it is a link that set-up made.", w.name, path)
	}
	if len(byHook) > 0 && w.whole {
		leave(listOf(byHook), "a hook changes that at every commit")
	} else if len(byHook) > 0 {
		w.op.Notef("Warning: these changed during the commit, as a hook may make them, and are not in it: %s. `recoup task commit` commits them.", listOf(byHook))
	}
	return isWork, nil
}

// noteUncommitted is for a push that commits nothing.
func (w work) noteUncommitted(ctx context.Context) error {
	changed, err := w.uncommitted(ctx)
	if len(changed) > 0 {
		w.op.Notef("%s has uncommitted changes, which stay behind: %s. `recoup task commit` commits them.", w.name, listOf(changed))
	}
	return git.Quote(err, apierr.PublishFailed, "git cannot tell what is uncommitted in %s", w.name)
}

// uncommitted lists the changed and new paths, but for set-up's links.
func (w work) uncommitted(ctx context.Context) (paths []string, err error) {
	status, err := w.git.Paths(ctx, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=none")
	for _, line := range status {
		if path := strings.TrimSuffix(line[3:], "/"); !slices.Contains(w.setupLinks, path) {
			paths = append(paths, path)
		}
	}
	return paths, err
}

func listOf(paths []string) string {
	const most = 10
	if len(paths) <= most {
		return strings.Join(paths, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(paths[:most], ", "), len(paths)-most)
}
