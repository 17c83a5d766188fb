package git

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Entry is a file of a tree or an index. The mode of one that is not there is all zeros.
type Entry struct {
	Mode, Object string
}

// Exists reports whether there is such a file.
func (e Entry) Exists() bool { return e.Mode != "000000" }

// IsSubmodule reports whether the entry is a pointer to a commit.
func (e Entry) IsSubmodule() bool { return e.Mode == "160000" }

// IsFile reports whether a checkout has a file or a link for the entry.
func (e Entry) IsFile() bool { return e.Exists() && !e.IsSubmodule() }

// TreeChange is a path at which two trees differ.
type TreeChange struct {
	Path     string
	Old, New Entry
}

// DiffTrees lists how two trees or commits differ. A rename is a deletion and an addition.
func (g Git) DiffTrees(ctx context.Context, from, to string) (changes []TreeChange, err error) {
	if from == to {
		return nil, nil
	}
	fields, err := g.Paths(ctx, "diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to, "--")
	if err != nil {
		return nil, err
	}
	// An entry is ":OLD-MODE NEW-MODE OLD-OBJECT NEW-OBJECT STATUS", and its path follows.
	for pair := range slices.Chunk(fields, 2) {
		facts := strings.Fields(pair[0][1:])
		changes = append(changes, TreeChange{
			Path: pair[1],
			Old:  Entry{Mode: facts[0], Object: facts[2]},
			New:  Entry{Mode: facts[1], Object: facts[3]},
		})
	}
	return changes, nil
}

// SetInIndex gives each path its new entry in the index. It touches no file.
func (g Git) SetInIndex(ctx context.Context, changes []TreeChange) error {
	var removals, additions strings.Builder
	for _, c := range changes {
		// Removals go first, since a file may take the place of a folder.
		list := &additions
		if !c.New.Exists() {
			list = &removals
		}
		fmt.Fprintf(list, "%s %s\t%s\x00", c.New.Mode, c.New.Object, c.Path)
	}
	return g.Pipe(ctx, strings.NewReader(removals.String()+additions.String()), nil, "update-index", "-z", "--index-info")
}

// IsAncestor reports whether newer is older, or descends from it.
func (g Git) IsAncestor(ctx context.Context, older, newer string) (bool, error) {
	if older == newer {
		return true, nil
	}
	return g.Holds(ctx, "merge-base", "--is-ancestor", older, newer)
}

// At returns a Git for one checkout. With both directories named, git never finds another instead.
func (g Git) At(dir, gitDir string) Git {
	return g.In(dir).With("GIT_DIR="+gitDir, "GIT_WORK_TREE="+dir)
}
