package move

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/testenv"
)

// plan returns a move of main to a commit that changes files in every way, once a script has run in the checkout.
func plan(t *testing.T, script string) (Move, git.Git) {
	dir := testenv.Repo(t, "for f in changed removed kept to-folder; do echo 1 >$f; done; mkdir to-file; echo 1 >to-file/a; echo ignored >.gitignore")
	commits := strings.Fields(testenv.Sh(t, dir, `git switch -qc next; echo 2 >changed; rm -r removed to-folder to-file; mkdir to-folder new
		echo 2 | tee to-folder/a to-file new/file ignored >/dev/null; git add -Af; git commit -qm next; git switch -q main; git rev-parse main next`))
	testenv.Sh(t, dir, script)
	trees, gitDir := Trees{From: commits[0], To: commits[1]}, filepath.Join(dir, ".git")
	return Move{
		CommonDir: gitDir, Ref: "refs/heads/main", From: trees.From, To: trees.To, Reason: "test",
		Checkout: &Checkout{Dir: dir, GitDir: gitDir, Files: trees, Index: trees},
	}, git.New(proc.Standalone(), testenv.Env(), "")
}

const state = `git rev-parse main; git ls-files --stage; ls .git; find . -name .git -prune -o -print | sort; find . -name .git -prune -o -type f -print0 | sort -z | xargs -0 tail -vn +1`

func TestAMoveOverwritesNothingThatGitLacks(t *testing.T) {
	for name, c := range map[string]struct{ script, inTheWay, status string }{
		"nothing":                  {script: "true"},
		"work elsewhere":           {script: "echo 3 >kept; mkdir new; echo 3 >new/mine; git add new", status: " M kept\nA  new/mine"},
		"a touched file":           {script: "touch changed"},
		"a deleted file":           {script: "rm changed removed"},
		"an empty folder":          {script: "mkdir -p to-file/b/c ignored"},
		"a sparse checkout":        {script: "git sparse-checkout set --skip-checks to-folder"},
		"an edit":                  {script: "echo 3 | tee changed removed", inTheWay: "changed removed"},
		"a hidden edit":            {script: "git update-index --assume-unchanged changed; echo 3 >changed", inTheWay: "changed"},
		"a staged edit":            {script: "echo 3 >changed; git add changed; echo 1 >changed", inTheWay: "changed"},
		"a staged file":            {script: "echo 3 >new; git add new; rm new", inTheWay: "new"},
		"an ignored file":          {script: "echo 3 >ignored", inTheWay: "ignored"},
		"a file in a folder":       {script: "echo 3 >to-file/ignored", inTheWay: "to-file/ignored"},
		"a link for a folder":      {script: "ln -s .. new", inTheWay: "new"},
		"a folder that has a file": {script: "rm changed; mkdir changed; echo 3 >changed/mine", inTheWay: "changed/mine"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			move, g := plan(t, c.script)
			dir := move.Checkout.Dir
			before := testenv.Sh(t, dir, state)
			left, err := testenv.Must(Open(t.Context(), t.TempDir(), g))(t).Do(t.Context(), g, []Move{move})
			if c.inTheWay == "" {
				if status := testenv.Sh(t, dir, "git diff --quiet main next; echo =; git status --porcelain"); err != nil || len(left) > 0 || status != strings.TrimSpace("=\n"+c.status) {
					t.Errorf("got %v, %q and the status\n%s", err, left, status)
				}
				return
			}
			if blocked, ok := errors.AsType[*InTheWayError](err); !ok || strings.Join(blocked.Paths, " ") != c.inTheWay {
				t.Errorf("got %v", err)
			}
			if now := testenv.Sh(t, dir, state); now != before {
				t.Errorf("it went from\n%s\nto\n%s", before, now)
			}
		})
	}
}

func TestAMoveThatWasCutShortLeavesLaterEditsAlone(t *testing.T) {
	move, g := plan(t, "true")
	journals, dir := t.TempDir(), move.Checkout.Dir
	j := &journal{file: filepath.Join(journals, "cut"), Parts: []*part{{Move: move, ID: "cut"}}}
	testenv.Must(0, errors.Join(j.prepare(t.Context(), g), j.Parts[0].moveBranch(t.Context(), g)))(t)
	testenv.Sh(t, dir, "echo later | tee changed removed ignored")

	testenv.Must(Open(t.Context(), journals, g))(t)
	const want = "later\nlater\nlater\n2\n M changed\n M ignored\n?? removed"
	if got := testenv.Sh(t, dir, "cat changed removed ignored to-file; git status --porcelain; ls "+journals+"; find .git -name '*.lock'"); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestAMoveThatWasCutShortIsFinishedAfterItsLockWasRemoved(t *testing.T) {
	for name, c := range map[string]struct{ script, want string }{
		"nothing else":   {script: "true", want: "2"},
		"staged work":    {script: "echo 3 | tee mine changed; git add mine changed", want: "3\nM  changed\nA  mine"},
		"a reset":        {script: "git reset -q --hard", want: "2"},
		"another branch": {script: "git switch -qfc other main^", want: "1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			move, g := plan(t, "true")
			journals, dir := t.TempDir(), move.Checkout.Dir
			j := &journal{file: filepath.Join(journals, "cut"), Parts: []*part{{Move: move, ID: "cut"}}}
			testenv.Must(0, errors.Join(j.prepare(t.Context(), g), j.Parts[0].moveBranch(t.Context(), g)))(t)
			testenv.Sh(t, dir, "rm .git/index.lock; "+c.script)

			testenv.Must(Open(t.Context(), journals, g))(t)
			if got := testenv.Sh(t, dir, "cat changed; git status --porcelain; ls "+journals+"; find . -name '*.lock' -o -name '*recoup-move*'"); got != c.want {
				t.Errorf("got\n%s", got)
			}
		})
	}
}
