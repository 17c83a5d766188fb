package merge

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/host/treecopy"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/taskroot"
)

// addUncommitted writes a worktree's uncommitted work into the repository, as objects, and
// gives its content those trees. Its index stays as it is.
func addUncommitted(ctx context.Context, g git.Git, found taskroot.Found, content *pb.WorktreeContent) error {
	links := found.Worktree.IntactSetupLinks()
	status, err := g.Paths(ctx, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=dirty")
	isWork := func(line string) bool { return !slices.Contains(links, line[3:]) }
	if err != nil || !slices.ContainsFunc(status, isWork) {
		return err
	}

	dir, err := g.MkdirTemp("sync")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	index := filepath.Join(dir, "index")
	if err := treecopy.File(filepath.Join(found.State.GitDir, "index"), index); err != nil {
		return err
	}
	// A filter that failed quietly would leave a secret in the clear.
	if g, err = g.With("GIT_INDEX_FILE="+index).WithoutHooks().WithSetting("core.splitIndex", "false").WithRequiredFilters(ctx); err != nil {
		return err
	}
	if content.IndexTree, err = g.Text(ctx, "write-tree"); err != nil {
		return err
	}
	if _, err := g.AddAll(ctx, links); err != nil {
		return err
	}
	content.WorkTree, err = g.Text(ctx, "write-tree")
	return err
}
