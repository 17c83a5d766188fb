package repository

import (
	"context"
	"strings"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
)

// Inherit returns a start that has the work of other tasks. That is the given one if it has it all.
func (r *Repository) Inherit(ctx context.Context, start Base, commits []string) (Base, error) {
	if len(commits) == 0 {
		return start, nil
	}
	if lacking, err := r.git.Text(ctx, append([]string{"rev-list", "-1", "^" + start.Commit}, commits...)...); lacking == "" || err != nil {
		return start, r.unusable(err)
	}
	listing, err := r.git.Text(ctx, append([]string{"merge-base", "--independent"}, commits...)...)
	if err != nil {
		return start, r.unusable(err)
	}
	tips := strings.Fields(listing)
	start.Ref, start.Commit = "", tips[0]
	for _, tip := range tips[1:] {
		fields, err := r.git.Paths(ctx, "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", start.Commit, tip)
		if git.ExitCode(err) == 1 && len(fields) > 0 {
			return start, apierr.Fault(apierr.MergeConflict, []byte(strings.Join(fields[1:], "\n")),
				"the tasks that this one starts after conflict with each other in %s; land them, and retry", r.Name)
		}
		if err == nil {
			start.Commit, err = r.git.Text(ctx, "commit-tree", "-p", start.Commit, "-p", tip, "-m", "Merge the work of earlier tasks", fields[0])
		}
		if err != nil {
			return start, git.Quote(err, apierr.RepositoryUnusable, "git cannot merge the work of the earlier tasks in %s", r.Name)
		}
	}
	return start, nil
}
