package merge

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
)

// objects merges trees in a repository's object store. It touches no ref, index or file.
type objects struct {
	git git.Git
}

// merged is the result of a merge. With conflicts, its tree has their markers.
type merged struct {
	tree      string
	conflicts []string
	// descriptions are git's words for the conflicts, by path.
	descriptions map[string]string
}

func (m merged) isClean() bool { return len(m.conflicts) == 0 }

// standIn makes a commit that only carries a tree into a merge. It has no date, so the
// same merge always gives the same tree, although conflict markers name the commits.
func (o objects) standIn(ctx context.Context, tree string, parents ...string) (string, error) {
	args := []string{"commit-tree", "--no-gpg-sign", "-m", "A side of a merge", tree}
	for _, parent := range parents {
		args = append(args, "-p", parent)
	}
	return o.git.AsRecoup("0").Text(ctx, args...)
}

// mergeCommits merges from where the two histories meet.
func (o objects) mergeCommits(ctx context.Context, ours, theirs string) (merged, error) {
	// What both sides began from is the best help that a fixer can have.
	out, err := o.git.WithSetting("merge.conflictStyle", "zdiff3").Text(ctx, "merge-tree", "--write-tree", "--name-only", "-z", ours, theirs)
	switch code := git.ExitCode(err); {
	case err == nil:
		tree, _, _ := strings.Cut(out, "\x00")
		return merged{tree: tree}, nil
	case code == 1 && out != "":
		return parseConflicts(out), nil
	case code == 129 || git.StderrContains(err, "unknown style"):
		return merged{}, apierr.Fault(apierr.ToolMissing, nil, "a sync needs git 2.38 or later; upgrade git")
	}
	return merged{}, err
}

// parseConflicts reads the tree, the conflicted paths, an empty field, and then for
// each message its number of paths, those paths, its kind and its text.
func parseConflicts(out string) merged {
	head, tail, _ := strings.Cut(out, "\x00\x00")
	fields := strings.Split(head, "\x00")
	m := merged{tree: fields[0], conflicts: fields[1:], descriptions: map[string]string{}}
	var mentioned []string
	for rest := strings.Split(tail, "\x00"); len(rest) > 0; {
		count, err := strconv.Atoi(rest[0])
		if err != nil || len(rest) < count+3 {
			break
		}
		paths, kind, text := rest[1:count+1], rest[count+1], rest[count+2]
		rest = rest[count+3:]
		if !strings.HasPrefix(kind, "CONFLICT") {
			continue
		}
		for _, path := range paths {
			m.descriptions[path] = strings.TrimSpace(text)
		}
		mentioned = append(mentioned, paths...)
	}
	// The rename of a folder can conflict with no one file to blame.
	if len(m.conflicts) == 0 {
		m.conflicts = append(mentioned, ".")[:max(len(mentioned), 1)]
	}
	return m
}

// mergeTrees merges what two trees have changed of a third.
func (o objects) mergeTrees(ctx context.Context, origin, ours, theirs string) (merged, error) {
	switch {
	case ours == origin, ours == theirs:
		return merged{tree: theirs}, nil
	case theirs == origin:
		return merged{tree: ours}, nil
	}
	parent, err := o.standIn(ctx, origin)
	if err != nil {
		return merged{}, err
	}
	if ours, err = o.standIn(ctx, ours, parent); err != nil {
		return merged{}, err
	}
	if theirs, err = o.standIn(ctx, theirs, parent); err != nil {
		return merged{}, err
	}
	return o.mergeCommits(ctx, ours, theirs)
}

// takePaths returns a tree with some of its paths as another tree has them.
func (o objects) takePaths(ctx context.Context, tree string, paths []string, from string) (string, error) {
	if len(paths) == 0 {
		return tree, nil
	}
	changes, err := o.git.DiffTrees(ctx, tree, from)
	if err != nil {
		return "", err
	}
	changes = slices.DeleteFunc(changes, func(c git.TreeChange) bool { return !slices.Contains(paths, c.Path) })
	return o.edit(ctx, tree, func(g git.Git) error { return g.SetInIndex(ctx, changes) })
}

// edit returns what a change to an index of its own makes of a tree.
func (o objects) edit(ctx context.Context, tree string, change func(git.Git) error) (string, error) {
	dir, err := o.git.MkdirTemp("merge")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	g := o.git.WithPrivateIndex(filepath.Join(dir, "index"))
	if err := g.Run(ctx, "read-tree", tree); err != nil {
		return "", err
	}
	if err := change(g); err != nil {
		return "", err
	}
	return g.Text(ctx, "write-tree")
}

// treesOf returns the tree of each commit.
func (o objects) treesOf(ctx context.Context, commits ...string) ([]string, error) {
	args := []string{"rev-parse"}
	for _, commit := range commits {
		args = append(args, commit+"^{tree}")
	}
	out, err := o.git.Text(ctx, args...)
	return strings.Fields(out), err
}

// countBehind returns how many commits a base has that head lacks.
func (o objects) countBehind(ctx context.Context, head, base string) (int, error) {
	count, err := o.git.Text(ctx, "rev-list", "--count", head+".."+base, "--")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(count)
}

// combine merges a tree, which stands on the commit head, with a base. Only what head has
// added since a fork counts as its own. With no fork, git finds where the histories meet.
func (o objects) combine(ctx context.Context, tree, head, base, fork string) (merged, error) {
	ours, err := o.standIn(ctx, tree, head)
	if err == nil && fork != "" {
		base, err = o.standIn(ctx, base+"^{tree}", fork)
	}
	if err != nil {
		return merged{}, err
	}
	return o.mergeCommits(ctx, ours, base)
}
