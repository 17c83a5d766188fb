package repository

import (
	"path/filepath"
	"testing"

	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/testenv"
)

func pack(t *testing.T, dir string) (*Repository, *Bundle) {
	t.Helper()
	r := testenv.Must(Store{}.Open(t.Context(), git.New(proc.Standalone(), testenv.Env(), ""), dir))(t)
	p := testenv.Must(r.PrepareBundle(t.Context(), "", ""))(t)
	t.Cleanup(p.Close)
	return r, p
}

func TestWorkBesideAWorktreeIsFound(t *testing.T) {
	const commit = "git commit -q --allow-empty -m more"
	for script, want := range map[string]bool{
		"echo 2 >f; git branch idle":                               false,
		"git switch -qc side; " + commit:                           false,
		"git worktree add -q ../sibling; cd ../sibling; " + commit: false,
		"echo 2 >f; git stash -q":                                  true,
		"git switch -qc side; " + commit + "; git switch -q task":  true,
		"git worktree add -q ../../far; cd ../../far; " + commit:   true,
	} {
		home, dir := testenv.Repo(t, "echo 1 >f"), filepath.Join(testenv.Dir(t), "root", "task")
		base := testenv.Sh(t, home, "git worktree add -q "+dir+"; git rev-parse HEAD")
		testenv.Sh(t, dir, script)
		r, p := pack(t, dir)
		if got := testenv.Must(r.HasOtherWork(t.Context(), p, []string{base}))(t); got != want {
			t.Errorf("after %q, HasOtherWork = %v", script, got)
		}
	}
}

func TestAPullMovesOnlyItsOwnCheckoutsBranch(t *testing.T) {
	home, root := testenv.Repo(t, "echo 1 >f"), testenv.Dir(t)
	for _, step := range []struct{ checkout, script, want string }{
		{"a", "git worktree add -qd $W", "work"},
		{"a", "true", "work"},
		{"b", "git worktree add -qd $W", "work-2"},
		{"a", "git worktree remove $W; git worktree add -qd $W", "work-3"},
	} {
		dir := filepath.Join(root, step.checkout)
		testenv.Sh(t, home, "W="+dir+"; "+step.script+"; git -C $W commit -q --allow-empty -m "+step.want)
		r, p := pack(t, dir)
		if got := testenv.Must(r.PutOnBranch(t.Context(), p.Commit, "work", p.CheckoutID))(t); got != step.want {
			t.Errorf("after %q, %s went to the branch %s, want %s", step.script, step.checkout, got, step.want)
		}
	}
}
