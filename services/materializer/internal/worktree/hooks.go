package worktree

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/recoup/recoup/internal/host/git"
)

// Hooks says where a worktree's hooks are.
type Hooks struct {
	// Dir is absolute.
	Dir string
	// Setting puts Dir in force in this worktree, and in no other repository. It is
	// nil if git would find Dir by itself.
	Setting *git.Setting
}

// On returns a Git that runs these hooks.
func (h Hooks) On(g git.Git) git.Git {
	if h.Setting == nil {
		return g
	}
	return g.WithSetting(h.Setting.Key, h.Setting.Value)
}

// UsersHooks returns the hooks of the user's own checkout. Git would look for a relative
// core.hooksPath in the worktree, which lacks the folder if it is ignored, as husky's is,
// and else has whatever a fetched branch brought.
func (w Worktree) UsersHooks(ctx context.Context, g git.Git, usersCheckout string) (Hooks, error) {
	dir, err := w.in(g).Lookup(ctx, "config", "--type=path", "--get", "core.hooksPath")
	switch {
	case err != nil:
		return Hooks{}, err
	case dir == "":
		return Hooks{Dir: filepath.Join(w.CommonDir, "hooks")}, nil
	case filepath.IsAbs(dir):
		return Hooks{Dir: dir}, nil
	}
	// The file lies in the worktree's registration, and so goes with it.
	gitDir := w.adminDir()
	file := filepath.Join(gitDir, "recoup-hooks.config")
	hooks := Hooks{
		Dir:     filepath.Join(usersCheckout, dir),
		Setting: &git.Setting{Key: "includeIf.gitdir:" + globEscaper.Replace(filepath.ToSlash(gitDir)) + ".path", Value: file},
	}
	return hooks, git.WriteConfig(file, git.Setting{Key: "core.hooksPath", Value: hooks.Dir})
}

var globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)
