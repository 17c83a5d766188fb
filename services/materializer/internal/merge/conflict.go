package merge

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

const (
	maxConflicts   = 1000
	maxDescription = 300
	maxBaseLog     = 16 << 10
)

func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// resolve returns the tree of the request's resolution, if that was made for this very conflict.
// Otherwise it describes the conflict in the plan, and returns "".
func (p *planner) resolve(ctx context.Context, files merged) (string, error) {
	if len(files.conflicts) > maxConflicts {
		return "", apierr.Fault(apierr.MergeConflict, listed(files.conflicts),
			"%s conflicts with its base in over %d files, which is too many for a fixer; merge it by hand, in %s", p.name(), maxConflicts, p.found.State.Path)
	}
	commit, err := p.git.AsRecoup("0").Text(ctx, "commit-tree", "--no-gpg-sign", "-m", "A merge with conflicts", "-p", p.head, "-p", p.base, files.tree)
	if err != nil {
		return "", err
	}
	if resolution := p.req.GetResolution(); resolution.GetConflictCommit() == commit {
		// The copy's files go through the real repository's filters, and into its objects.
		inCopy := objects{p.git.At(resolution.GetDirectory(), p.found.State.GitDir)}
		return inCopy.edit(ctx, files.tree, func(g git.Git) error {
			g, err := g.WithRequiredFilters(ctx)
			if err != nil {
				return err
			}
			return g.Pipe(ctx, bytes.NewReader(bytes.Join(resolution.GetPaths(), []byte{0})), nil, "update-index", "--add", "--remove", "--replace", "-z", "--stdin")
		})
	}
	p.plan.ConflictCommit = commit
	return "", p.describe(ctx, files)
}

func (p *planner) describe(ctx context.Context, files merged) error {
	g := p.git.With("GIT_LITERAL_PATHSPECS=1")
	marked, err := g.Paths(ctx, slices.Concat([]string{"grep", "-l", "-z", "-I", "-E", "--no-color", "^<{7,} [0-9a-f]{40}", files.tree, "--"}, files.conflicts)...)
	if err != nil && git.ExitCode(err) != 1 {
		return err
	}
	for _, path := range files.conflicts {
		p.plan.Conflicts = append(p.plan.Conflicts, &commonv1.Conflict{
			Path:        []byte(path),
			Description: clip.Head(validText(files.descriptions[path]), maxDescription),
			HasMarkers:  slices.Contains(marked, files.tree+":"+path),
		})
	}
	log, err := g.Text(ctx, slices.Concat([]string{"log", "--no-show-signature", "--no-follow", "--max-count=50", "--format=%h %B", p.head + ".." + p.base, "--"}, files.conflicts)...)
	p.plan.BaseLog = clip.Head(validText(log), maxBaseLog)
	return err
}
