package scratch

import (
	"bytes"
	"context"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/services/executor/internal/gitstate"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// The share of a file's uncommitted work that must be gone for it to count as thrown
// away. Less is enough once git is known to have overwritten the file.
const (
	mostOfTheWork = 0.75
	halfOfTheWork = 0.5
)

// discardFinder looks for uncommitted work that a fixer has thrown away.
type discardFinder struct {
	git   git.Git
	blobs *blob.Store
	base  *baseline

	// discarded are deleted, or hold little or none of their work.
	discarded tree.Set
	// rewritten are new files that hold little of what they did. That is what
	// a `git clean` and a fresh start leave, but also an ordinary fix to a short file.
	rewritten tree.Set
	// byGit is set if the copy shows that a git command threw work away.
	byGit bool
}

// findDiscarded returns the uncommitted work that the changes would throw away, if
// that looks like a `git stash`, `reset` or `clean` in the copy, whatever the fixer
// did afterwards. One file that only goes back to its commit may well be the fix.
func (s *Store) findDiscarded(ctx context.Context, g git.Git, base *baseline, changes []tree.Change) (tree.Set, error) {
	moved := map[blob.Sum]bool{}
	for _, c := range changes {
		moved[c.After.Sum] = true
	}
	byPart := map[gitstate.Part][]tree.Change{}
	for _, c := range changes {
		_, loose := base.Loose[c.Path]
		part := gitstate.PartOf(base.Parts, c.Path)
		if loose && c.Before.Kind == tree.File && !moved[c.Before.Sum] && part.Commit != "" {
			byPart[part] = append(byPart[part], c)
		}
	}

	f := &discardFinder{git: g, blobs: s.blobs, base: base, discarded: tree.Set{}, rewritten: tree.Set{}}
	for part, changes := range byPart {
		if err := f.inspectPart(ctx, part, changes); err != nil {
			return nil, err
		}
	}
	if f.byGit || len(f.discarded) > 0 {
		maps.Copy(f.discarded, f.rewritten)
	}
	if len(f.discarded) < 2 && !f.byGit {
		return nil, nil
	}
	return f.discarded, nil
}

func (f *discardFinder) inspectPart(ctx context.Context, part gitstate.Part, changes []tree.Change) error {
	inCopy := f.git.In(filepath.Join(f.base.Move.To, part.Dir))
	// A new copy has neither of these. `git stash` makes both, and `git reset` the second.
	for _, ref := range []string{"refs/stash", "ORIG_HEAD"} {
		if inCopy.Run(ctx, "rev-parse", "--quiet", "--verify", ref) == nil {
			f.byGit = true
		}
	}
	// If the fixer has broken the copy's repository, the files' contents still tell.
	names, diffErr := inCopy.Text(ctx, "diff", "--name-only", "--no-renames", "-z", part.Commit)
	differs := tree.Set{}
	for name := range strings.SplitSeq(names, "\x00") {
		differs[path.Join(part.Dir, name)] = true
	}

	for _, c := range changes {
		tracked := f.base.Loose[c.Path]
		asCommitted := tracked && diffErr == nil && !differs[c.Path]
		if c.After.Kind != tree.File || asCommitted {
			f.discarded[c.Path] = true
		} else if err := f.inspectEdit(ctx, part, c); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// inspectEdit looks at a file that is neither as the user left it nor as it was committed.
func (f *discardFinder) inspectEdit(ctx context.Context, part gitstate.Part, c tree.Change) error {
	before, err := f.blobs.Bytes(c.Before.Sum)
	if err != nil {
		return err
	}
	after, err := f.blobs.Bytes(c.After.Sum)
	if err != nil {
		return err
	}
	userWords, fixerWords := countWords(before), countWords(after)
	if maps.Equal(userWords, fixerWords) {
		return nil // A formatter may touch thousands of files, and git need not be asked of each.
	}

	name := strings.TrimPrefix(c.Path, part.Dir+"/")
	live := f.git.In(filepath.Join(f.base.Move.From, part.Dir))
	var committed bytes.Buffer
	isNew := !f.base.Loose[c.Path] || live.Pipe(ctx, nil, &committed, "cat-file", "--filters", part.Commit+":"+name) != nil

	switch undone := shareUndone(countWords(committed.Bytes()), userWords, fixerWords); {
	case undone < halfOfTheWork:
	case !isNew && f.wasCheckedOut(ctx, part, name):
		f.discarded[c.Path] = true
		f.byGit = true
	case undone < mostOfTheWork:
	case isNew:
		f.rewritten[c.Path] = true
	default:
		f.discarded[c.Path] = true
	}
	return nil
}

// indexEntry matches the object and the time of a file in `git ls-files --stage --debug`.
var indexEntry = regexp.MustCompile(`(?s)^\d+ (\w+) .*\n  mtime: (\d+:\d+)`)

// wasCheckedOut reports whether a file of the copy has been as it was committed at some
// moment, as after `git checkout` or `git restore`. Those leave no ref behind, but the
// index gets a new time for a file only when the file matches its entry.
func (f *discardFinder) wasCheckedOut(ctx context.Context, part gitstate.Part, name string) bool {
	entry := func(root string) (object, modified string) {
		g := f.git.In(filepath.Join(root, part.Dir))
		out, _ := g.Text(ctx, "ls-files", "--stage", "--debug", "--", ":(literal)"+name) // No output is no evidence.
		if match := indexEntry.FindStringSubmatch(out); match != nil {
			return match[1], match[2]
		}
		return "", ""
	}
	object, modified := entry(f.base.Move.To)
	_, modifiedInLive := entry(f.base.Move.From)
	if modified == modifiedInLive || modified == "0:0" {
		return false
	}
	live := f.git.In(filepath.Join(f.base.Move.From, part.Dir))
	committed, err := live.Text(ctx, "rev-parse", part.Commit+":"+name)
	return err == nil && object == committed
}
