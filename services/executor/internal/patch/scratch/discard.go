package scratch

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/git"
	"github.com/recoup/recoup/services/executor/internal/patch/blob"
	"github.com/recoup/recoup/services/executor/internal/patch/tree"
)

// findDiscarded returns the uncommitted work that the changes would throw away, if
// that looks like a `git stash`, `reset` or `clean` in the copy. One file that goes
// back to its commit may well be the fix.
func findDiscarded(ctx context.Context, g git.Git, base *baseline, changes []tree.Change) tree.Set {
	kept := map[blob.Sum]bool{}
	for _, c := range changes {
		kept[c.After.Sum] = true
	}
	discarded, stashed := tree.Set{}, false
	for _, part := range base.Parts {
		touched := slices.DeleteFunc(slices.Clone(changes), func(c tree.Change) bool {
			_, loose := base.Loose[c.Path]
			return !loose || c.Before.Kind != tree.File || kept[c.Before.Sum] || part.Dir != "." && !strings.HasPrefix(c.Path, part.Dir+"/")
		})
		if part.Commit == "" || len(touched) == 0 {
			continue
		}
		in := g.In(filepath.Join(base.Move.To, part.Dir))
		names, err := in.Text(ctx, "diff", "--name-only", "--no-renames", "-z", part.Commit)
		differs := tree.Set{}
		for name := range strings.SplitSeq(names, "\x00") {
			differs[path.Join(part.Dir, name)] = true
		}
		for _, c := range touched {
			if tracked := base.Loose[c.Path]; c.After.Kind == tree.Absent || err == nil && tracked && !differs[c.Path] {
				discarded[c.Path] = true
			}
		}
		stashed = stashed || in.Run(ctx, "rev-parse", "--quiet", "--verify", "refs/stash") == nil
	}
	if len(discarded) < 2 && !stashed {
		return nil
	}
	return discarded
}
