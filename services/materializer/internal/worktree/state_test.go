package worktree

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/testenv"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// fixture is a task's worktree on the branch "task", which started from the user's "main".
type fixture struct {
	t        *testing.T
	git      git.Git
	repo     string
	worktree Worktree
	record   *pb.Checkout
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	repo := testenv.Repo(t, "echo 1 >f")
	start := testenv.Sh(t, repo, "git rev-parse HEAD")
	f := &fixture{
		t:        t,
		git:      git.New(proc.Standalone(), testenv.Env(), ""),
		repo:     repo,
		worktree: Worktree{CommonDir: filepath.Join(repo, ".git"), Path: filepath.Join(testenv.Dir(t), "work"), Branch: "task", BaseCommit: start},
		record:   &pb.Checkout{Branch: "task", BaseRef: "refs/heads/main", BaseBranch: "main", BaseCommit: start},
	}
	testenv.Must(0, f.worktree.Create(t.Context(), f.git, start, nil))(t)
	return f
}

// sh runs a script in the worktree. In it, `user` is git in the user's checkout, and
// `add NAME` and `user_add NAME` commit a file there and here.
func (f *fixture) sh(script string) string {
	f.t.Helper()
	return testenv.Sh(f.t, f.worktree.Path, `repo='`+f.repo+`'
		user() { git -C "$repo" "$@"; }
		add() { echo "${2:-$1}" >"$1"; git add "$1"; git commit -qm "$1 ${2:-}"; }
		user_add() { (cd "$repo"; add "$@"); }
		`+script)
}

func (f *fixture) inspect() State {
	f.t.Helper()
	return testenv.Must(f.worktree.Inspect(f.t.Context(), f.git, f.record))(f.t)
}

func TestEachOperationThatIsHalfDoneIsNamed(t *testing.T) {
	const diverge = "add f mine; add g; user_add f theirs; user_add h; "
	for name, c := range map[string]struct {
		script string
		want   Operation
		advice string
	}{
		"a merge":                 {"git merge main", Merge, "git merge --continue"},
		"a merge with no commit":  {"git merge -s ours --no-commit main", Merge, "git merge --abort"},
		"a rebase":                {"git rebase main", Rebase, "git rebase --continue"},
		"a rebase by patches":     {"git rebase --apply main", Rebase, "git rebase --continue"},
		"a cherry-pick":           {"git cherry-pick main~1", CherryPick, "git cherry-pick --continue"},
		"a series, between picks": {"git cherry-pick main~1 main || git commit -qam resolved", CherryPick, "git cherry-pick --abort"},
		"a revert":                {"git revert --no-commit HEAD", Revert, "git revert --continue"},
		"a mailbox":               {"git format-patch -1 --stdout main~1 | git am", ApplyMail, "git am --continue"},
		"a bisection":             {"git bisect start", Bisect, "git bisect reset"},
		"a squash":                {"git merge --squash main", NoOperation, "merge conflict in f"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.sh(diverge)
			if err := f.inspect().Unfinished(); err != nil {
				t.Fatalf("before it began: %v", err)
			}
			f.sh("{ " + c.script + "; } || true")
			s := f.inspect()
			if err := s.Unfinished(); s.Operation != c.want || err == nil || !strings.Contains(err.Error(), c.advice) {
				t.Errorf("got %q and %v, want %q and %q", s.Operation, err, c.want, c.advice)
			}
			if s.Branch != "task" {
				t.Errorf("the task's branch is %q", s.Branch)
			}
		})
	}
}

func TestOnlyTheTasksOwnWorkLiesBeyondTheMergeBase(t *testing.T) {
	for name, script := range map[string]string{
		"the base has moved on":        "user_add theirs",
		"rebased":                      "user_add theirs; git rebase -q main",
		"merged twice":                 "user_add theirs; git merge -q --no-edit main; user_add more; git merge -q --no-edit main",
		"the base was rewritten":       "user commit -q --amend -m other",
		"rebased onto a rewritten one": "start=$(git rev-parse main); echo 2 >$repo/f; user commit -qa --amend -m other; git rebase -q --onto main $start",
		"rebased on a fork's parent":   "user switch -qc x; user_add theirs; user update-ref refs/remotes/upstream/main x; git rebase -q upstream/main",
		"the base was renamed":         "user branch -m master; user_add theirs; git rebase -q master",
		"renamed twice, and merged":    "user branch -m old; user branch -m trunk; user_add theirs; git merge -q --no-edit trunk",
		"rebased onto another branch":  "user switch -qc release; user_add theirs; git rebase -q release; user_add more",
		"moved to another history":     "user switch -q --orphan other; user_add theirs; git rebase -q --onto other main",
		"rebased, and then tidied":     "user switch -qc release; user_add theirs; git rebase -q release; git rebase -qf HEAD~1",
		"tidied after a push":          "git update-ref refs/remotes/origin/task HEAD; git reflog expire --expire=all HEAD; git commit -q --amend -m other; git rebase -qf HEAD~1",
		"tidied after a backup":        "git branch backup; git commit -q --amend -m other; git rebase -qf HEAD~1",
		"landed":                       "user merge -q task",
		"landed after a merge":         "user_add theirs; git merge -q --no-edit main; user merge -q task",
		"landed after a rebase":        "user_add theirs; git rebase -q main; user merge -q --no-ff --no-edit task; user_add more",
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.sh("add one; add two; " + script)
			if got := f.sh("git diff --name-only " + f.inspect().MergeBase); got != "one\ntwo" {
				t.Errorf("the changes are %q", got)
			}
		})
	}
}

func TestTheTasksBranchIsKnownByMoreThanItsName(t *testing.T) {
	for name, c := range map[string]struct{ script, want string }{
		"renamed twice":              {"git branch -m one; git branch -m two/b", "two/b"},
		"renamed, and left":          {"git branch -m new; git switch -q --detach", "new"},
		"renamed, and the name used": {"git branch -m new; user branch task", "new"},
		"copied":                     {"git branch -c copy; git switch -q copy", "task"},
		"another is made here":       {"git switch -qc other", "task"},
		"its reflog has expired":     {"git switch -q --detach; git reflog expire --expire=all --all", "task"},
		"deleted":                    {"git switch -q --detach; git branch -qD task", ""},
		"deleted, and the name used": {"git switch -q --detach; git branch -qD task; user branch task", ""},
		"renamed to the base":        {"user switch -q --detach; git branch -M main", ""},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.sh(c.script)
			if got := f.inspect().Branch; got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestWhatIsAtTheWorktreesPath(t *testing.T) {
	for name, c := range map[string]struct {
		script string
		want   Condition
	}{
		"the repository moved, and was repaired": {"mv $repo $repo.new; git -C $repo.new worktree repair", Sound},
		"the repository moved":                   {"mv $repo $repo.new", Foreign},
		"deleted":                                {"rm -r $PWD", Deleted},
		"emptied":                                {"rm .git f", Deleted},
		"a repository of its own":                {"rm .git; git init -q", Foreign},
		"another repository's worktree":          {"here=$PWD; cd ..; rm -r $here; git clone -q $repo other; git -C other worktree add -q -b task $here", Foreign},
		"a link to the user's checkout":          {"rm -r $PWD; ln -s $repo $PWD", Foreign},
		"its registration was pruned":            {"rm -r $repo/.git/worktrees", Foreign},
		"its index is cut short":                 {": >$(git rev-parse --git-path index)", Damaged},
		"its HEAD is garbage":                    {"echo garbage >$(git rev-parse --git-path HEAD)", Damaged},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.sh(c.script)
			if s := f.inspect(); s.Condition != c.want || (s.Problem == nil) != (c.want == Sound) {
				t.Errorf("got %v (%v), want %v", s.Condition, s.Problem, c.want)
			}
		})
	}
}

func TestABranchStaysUnlessItsBaseHasAllItsWork(t *testing.T) {
	for name, c := range map[string]struct {
		script string
		stays  bool
	}{
		"no commit":                {"true", false},
		"rebased, with no work":    {"user_add theirs; git rebase -q main", false},
		"merged":                   {"add one; user merge -q task", false},
		"merged, under a new name": {"add one; user branch -m trunk; user merge -q task", false},
		"picked":                   {"add one; user_add theirs; user cherry-pick task", false},
		"squashed":                 {"add one; add two; user merge -q --squash task; user commit -qm both; user_add more", false},
		"merged in part":           {"add one; user merge -q task; add two", true},
		"squashed and reverted":    {"add one; user merge -q --squash task; user commit -qm one.; user revert --no-edit HEAD", true},
		"commits that cancel":      {"add one; git revert --no-edit HEAD", true},
		"only pushed":              {"add one; git update-ref refs/remotes/origin/task HEAD", true},
		"hidden by a driver":       {"add f mine; user_add f theirs; git config merge.ours.driver true; echo 'f merge=ours' >$repo/.git/info/attributes", true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			if usage := f.sh("git merge-tree -h || true"); !strings.Contains(usage, "--write-tree") {
				testenv.Missing(t, "git 2.38")
			}
			f.sh(c.script)
			testenv.Must(0, f.worktree.Remove(t.Context(), f.git, true))(t)
			outcome := testenv.Must(f.worktree.DropBranch(t.Context(), f.git, f.record))(t)
			if stays := testenv.Sh(t, f.repo, "git branch --list task") != ""; stays != c.stays || stays != (outcome.KeptBecause != "") {
				t.Errorf("it stays: %v, want %v (%+v)", stays, c.stays, outcome)
			}
		})
	}
}
