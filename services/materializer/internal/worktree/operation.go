package worktree

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
)

// Operation is a git command that has stopped half-way. Its value is the command's name.
type Operation string

// The operations.
const (
	NoOperation Operation = ""
	Merge       Operation = "merge"
	Rebase      Operation = "rebase"
	CherryPick  Operation = "cherry-pick"
	Revert      Operation = "revert"
	ApplyMail   Operation = "am"
	Bisect      Operation = "bisect"
)

// InspectOperation says only what is half done in the checkout at dir, which g works in.
func InspectOperation(ctx context.Context, g git.Git, dir string) (s State, err error) {
	s.Path = dir
	if s.GitDir, err = g.Text(ctx, "rev-parse", "--absolute-git-dir"); err != nil {
		return s, err
	}
	if s.Operation, err = operationIn(ctx, g, s.GitDir); err != nil {
		return s, err
	}
	s.Conflicts, err = conflicts(ctx, g)
	return s, err
}

// operationIn reads the same signs as `git status`, which gives them only as prose.
func operationIn(ctx context.Context, g git.Git, gitDir string) (Operation, error) {
	has := func(name string) bool {
		_, err := os.Lstat(filepath.Join(gitDir, name))
		return err == nil
	}
	// A rebase comes first, since it merges and picks as it goes.
	switch {
	case has("rebase-apply/applying"):
		return ApplyMail, nil
	case has("rebase-apply"), has("rebase-merge"):
		return Rebase, nil
	case has("MERGE_HEAD"):
		return Merge, nil
	}
	// A series stays open between two of its commits, when the refs below are gone.
	if todo, err := os.ReadFile(filepath.Join(gitDir, "sequencer", "todo")); err == nil {
		if strings.HasPrefix(string(todo), "revert") {
			return Revert, nil
		}
		return CherryPick, nil
	}
	// These are refs, and so are files unless the repository keeps its refs in tables.
	for ref, operation := range map[string]Operation{"CHERRY_PICK_HEAD": CherryPick, "REVERT_HEAD": Revert} {
		if !has(ref) && !has("reftable") {
			continue
		}
		if found, err := g.Holds(ctx, "rev-parse", "--quiet", "--verify", ref); found || err != nil {
			return operation, err
		}
	}
	if has("BISECT_LOG") {
		return Bisect, nil
	}
	return NoOperation, nil
}

// conflicts lists the paths that are not merged. `git stash pop` leaves some with no operation.
func conflicts(ctx context.Context, g git.Git) ([]string, error) {
	entries, err := g.Paths(ctx, "ls-files", "-z", "--unmerged")
	for i, entry := range entries {
		_, entries[i], _ = strings.Cut(entry, "\t")
	}
	return slices.Compact(entries), err
}

// unfinishedSubmodules finds what is half done in the submodules of the checkout at dir, which g works in.
func unfinishedSubmodules(ctx context.Context, g git.Git, dir string) (found []State, err error) {
	// This spares most repositories a listing of all their files.
	if _, err := os.Lstat(filepath.Join(dir, ".gitmodules")); paths.IsMissing(err) {
		return nil, nil
	}
	unseen, err := Unseen(ctx, g, dir)
	if err != nil {
		return nil, err
	}
	// A submodule that is itself in conflict is listed once for each side.
	for _, name := range slices.Compact(unseen.Submodules) {
		path := filepath.Join(dir, name)
		inSub := g.At(path, filepath.Join(path, ".git"))
		sub, err := InspectOperation(ctx, inSub, path)
		if err != nil {
			return nil, err
		}
		if sub.Unfinished() != nil {
			found = append(found, sub)
		}
		inner, err := unfinishedSubmodules(ctx, inSub, sub.Path)
		if err != nil {
			return nil, err
		}
		found = append(found, inner...)
	}
	return found, nil
}

// CommitConcludes reports whether a plain commit is all that is left to do of what is half done.
func (s State) CommitConcludes() bool {
	endsWithCommit := s.Operation == Merge || s.Operation == CherryPick || s.Operation == Revert
	return endsWithCommit && len(s.Conflicts) == 0 && len(s.UnfinishedSubmodules) == 0
}

// Unfinished returns a fault that says what is half done and how to go on, or nil.
func (s State) Unfinished() error {
	// A submodule comes first, since the checkout around it records its result.
	if len(s.UnfinishedSubmodules) > 0 {
		return s.UnfinishedSubmodules[len(s.UnfinishedSubmodules)-1].Unfinished()
	}
	if s.Operation == NoOperation && len(s.Conflicts) == 0 {
		return nil
	}
	what := fmt.Sprintf("has a `git %s` half done", s.Operation)
	how := fmt.Sprintf("run `git %s --continue`, or give it up with `git %[1]s --abort`", s.Operation)
	switch {
	case s.Operation == Bisect:
		how = "end it with `git bisect reset`"
	case s.Operation == NoOperation:
		what, how = "has a merge conflict in "+s.conflictSummary(), "resolve it and `git add` the result"
	case len(s.Conflicts) > 0:
		what += ", with a merge conflict in " + s.conflictSummary()
		how = "resolve it, `git add` the result and " + how
	}
	details := []byte(strings.Join(s.Conflicts, "\n"))
	if len(s.Conflicts) < 2 {
		details = nil // The message has it all.
	}
	return apierr.Fault(apierr.GitUnfinished, details, "%s %s; %s, in %s", filepath.Base(s.Path), what, how, s.Path)
}

func (s State) conflictSummary() string {
	if len(s.Conflicts) == 1 {
		return s.Conflicts[0]
	}
	return fmt.Sprintf("%d files", len(s.Conflicts))
}
