package worktree

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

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
	// These are refs, which need not be files.
	for ref, operation := range map[string]Operation{"CHERRY_PICK_HEAD": CherryPick, "REVERT_HEAD": Revert} {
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

// EndsWithCommit reports whether a plain commit is how the operation is concluded.
func (o Operation) EndsWithCommit() bool { return o == Merge || o == CherryPick || o == Revert }

// Unfinished returns a fault that says what is half done and how to go on, or nil.
func (s State) Unfinished() error {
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
