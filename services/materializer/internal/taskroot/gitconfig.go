package taskroot

import (
	"context"
	"os"
	"path/filepath"

	"github.com/recoup/recoup/internal/host/git"
)

// gitConfigName is the file of git settings that a task's agent works under. The user's
// repository is not changed, and an agent that runs already sees a worktree that is attached.
const gitConfigName = ".recoup-task.gitconfig"

func (rt *root) gitConfig() string { return filepath.Join(rt.dir, gitConfigName) }

// writeGitConfig puts the user's hooks in force in each worktree that would miss them.
func (rt *root) writeGitConfig(ctx context.Context) error {
	var settings []git.Setting
	for _, e := range rt.Entries {
		if e.Worktree == nil {
			continue
		}
		hooks, err := e.Worktree.UsersHooks(ctx, rt.git, rt.usersCheckout(e))
		if err != nil {
			return err
		}
		if hooks.Setting != nil {
			settings = append(settings, *hooks.Setting)
		}
	}
	if len(settings) == 0 {
		return os.RemoveAll(rt.gitConfig())
	}
	return git.WriteConfig(rt.gitConfig(), settings...)
}
