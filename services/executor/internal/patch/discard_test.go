package patch

import (
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
)

func TestThrownAwayWorkIsSeenAlsoAfterAnotherEdit(t *testing.T) {
	const (
		one      = "echo my first thought >>a"
		two      = one + "; echo my second thought >>b"
		thenEdit = "; sed 's/bad/good/' a >../edited; cat ../edited >a"
	)
	for name, c := range map[string]struct{ work, fixer, want string }{
		"a reset":                      {work: two, fixer: "git reset -q --hard" + thenEdit, want: "a b"},
		"a reset of one file":          {work: one, fixer: "git reset -q --hard" + thenEdit, want: "a"},
		"a reset of staged work":       {work: one + "; git add a", fixer: "git reset -q --hard" + thenEdit, want: "a"},
		"a checkout of one file":       {work: one, fixer: "git checkout -q -- a" + thenEdit, want: "a"},
		"a stash that is dropped":      {work: one, fixer: "git stash -q; git stash drop -q" + thenEdit, want: "a"},
		"work that removed lines":      {work: "echo bad >a", fixer: "git restore a" + thenEdit, want: "a"},
		"files written from a commit":  {work: two, fixer: "git show HEAD:a >a; git show HEAD:b >b; echo more >>b" + thenEdit, want: "a b"},
		"a clean and a fresh start":    {work: "echo my notes >c; echo my draft >d", fixer: "git clean -qf; echo other >c", want: "c d"},
		"one file back to its commit":  {work: one, fixer: "git checkout -q -- a"},
		"a stash that is brought back": {work: two, fixer: "git stash -q; git stash pop -q" + thenEdit},
		"a reset that only unstages":   {work: two + "; git add a", fixer: "git reset -q" + thenEdit},
		"corrections to the work":      {work: two, fixer: "for f in a b; do sed s/thought/idea/ $f >../edited; cat ../edited >$f; done; git add a"},
		"new files that are rewritten": {work: "echo 41 >c; echo 41 >d", fixer: "echo 42 >c; echo 42 >d"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			repo := testenv.Repo(t, `printf 'bad\nsome old lines\n' >a; echo other >b`)
			testenv.Sh(t, repo, c.work)
			var discarded []string
			for _, change := range start(t).fix(repo, c.fixer).GetChanges() {
				if change.GetDiscardsWork() {
					discarded = append(discarded, string(change.GetPath()))
				}
			}
			wantEqual(t, "the files that lose their work", strings.Join(discarded, " "), c.want)
		})
	}
}
