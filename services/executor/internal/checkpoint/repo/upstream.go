package repo

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// maxUpstreamCommits bounds the cost of a branch with many merges.
const maxUpstreamCommits = 8

// Upstream has the versions of files that a merge or a rebase brought from other branches:
// git's ids, by path. A deletion has an id of zeros.
type Upstream map[string][]string

// ReadUpstream returns what a state's HEAD has taken from other branches since the base.
// It needs only the repository, since the worktree may be gone.
func ReadUpstream(ctx context.Context, g git.Git, commonDir string, s State) (Upstream, error) {
	if s.Head == "" || s.Base == "" || s.Head == s.Base {
		return nil, nil
	}
	g = g.In(commonDir).With("GIT_DIR="+commonDir, "GIT_NO_REPLACE_OBJECTS=1", "GIT_NO_LAZY_FETCH=1")
	branch := strings.TrimPrefix(s.Ref, BranchRef(""))
	out, err := g.Text(ctx, "rev-list", "--boundary", s.Head, "--not", s.Base,
		"--exclude="+branch, "--branches", "--exclude=*/"+branch, "--remotes", "--")
	if err != nil {
		return nil, err
	}
	var commits []string
	if out == "" { // The task has no commit of its own.
		commits = []string{s.Head}
	}
	for line := range strings.FieldsSeq(out) {
		if commit, isBoundary := strings.CutPrefix(line, "-"); isBoundary && commit != s.Base {
			commits = append(commits, commit)
		}
	}
	upstream := Upstream{}
	for _, commit := range commits[:min(len(commits), maxUpstreamCommits)] {
		fields, err := g.Paths(ctx, "diff-tree", "-r", "-z", "--no-renames", s.Base, commit, "--")
		if err != nil {
			return nil, err
		}
		// Each path follows ":MODE MODE ID ID STATUS".
		for i := 0; i+1 < len(fields); i += 2 {
			if header := strings.Fields(fields[i]); len(header) == 5 {
				upstream[fields[i+1]] = append(upstream[fields[i+1]], header[3])
			}
		}
	}
	return upstream, nil
}

// Has reports whether a path is as another branch has it. One that git's filters change, or
// that cannot be read, is taken not to be.
func (u Upstream) Has(blobs *blob.Store, path string, e tree.Entry) bool {
	ids := u[path]
	if len(ids) == 0 {
		return false
	}
	if !e.IsLeaf() {
		return slices.Contains(ids, strings.Repeat("0", len(ids[0])))
	}
	hash := sha256.New()
	if len(ids[0]) == 2*sha1.Size {
		hash = sha1.New()
	}
	if e.Kind == tree.File {
		fmt.Fprintf(hash, "blob %d\x00", e.Size)
		if blobs.CopyTo(hash, e.Sum) != nil {
			return false
		}
	} else {
		fmt.Fprintf(hash, "blob %d\x00%s", len(e.Target), e.Target)
	}
	return slices.Contains(ids, hex.EncodeToString(hash.Sum(nil)))
}
