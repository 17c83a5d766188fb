package gitstate

import (
	"context"
	"iter"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/recoup/recoup/internal/host/git"
)

// listing is what git says of one part, in paths relative to the part.
type listing struct {
	branch, commit string
	// tracked may differ from the commit.
	tracked []string
	// untracked names a nested repository with a final slash.
	untracked  []string
	ignored    []string
	submodules []string
	// index is the output of `git ls-files --stage -v -z`.
	index string
}

func list(ctx context.Context, g git.Git, options []string) (*listing, error) {
	var (
		l      listing
		status string
		both   errgroup.Group
	)
	both.Go(func() (err error) {
		status, err = g.Text(ctx, slices.Concat(options, []string{
			"status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames",
			"--untracked-files=all", "--ignored=matching", "--ignore-submodules=all",
		})...)
		return err
	})
	both.Go(func() (err error) {
		l.index, err = g.Text(ctx, slices.Concat(options, []string{"ls-files", "--stage", "-v", "-z"})...)
		l.readIndex()
		return err
	})
	if err := both.Wait(); err != nil {
		return nil, err
	}
	l.readStatus(status)
	return &l, nil
}

// readIndex finds what status is silent about: submodules, and the files that
// git was told not to look at, by assume-unchanged or skip-worktree.
func (l *listing) readIndex() {
	for entry := range records(l.index) {
		switch {
		case strings.HasPrefix(entry[1:], " 160000"):
			l.submodules = append(l.submodules, indexPath(entry))
		case entry[0] != 'H':
			l.tracked = append(l.tracked, indexPath(entry))
		}
	}
	l.submodules = slices.Compact(l.submodules) // One in conflict is listed for each side.
}

func indexPath(entry string) string {
	_, p, _ := strings.Cut(entry, "\t")
	return p
}

func (l *listing) readStatus(status string) {
	for entry := range records(status) {
		switch kind, rest, _ := strings.Cut(entry, " "); kind {
		case "#":
			if commit, ok := strings.CutPrefix(rest, "branch.oid "); ok && commit != "(initial)" {
				l.commit = commit
			}
			if branch, ok := strings.CutPrefix(rest, "branch.head "); ok && branch != "(detached)" {
				l.branch = branch
			}
		case "1":
			l.tracked = append(l.tracked, afterFields(rest, 7))
		case "u":
			l.tracked = append(l.tracked, afterFields(rest, 9))
		case "?":
			l.untracked = append(l.untracked, rest)
		case "!":
			l.ignored = append(l.ignored, rest)
		}
	}
}

func afterFields(s string, n int) string {
	for range n {
		_, s, _ = strings.Cut(s, " ")
	}
	return s
}

// records yields the items of output that git wrote under -z.
func records(out string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for record := range strings.SplitSeq(out, "\x00") {
			if record != "" && !yield(record) {
				return
			}
		}
	}
}
