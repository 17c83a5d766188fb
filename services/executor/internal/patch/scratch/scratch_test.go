//go:build unix

package scratch

import (
	"slices"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
	"github.com/recoup/recoup/services/executor/internal/gitstate"
	"github.com/recoup/recoup/services/executor/internal/repoint"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

func TestNoLinkInACopyLeadsIntoTheLiveTree(t *testing.T) {
	dir := testenv.Dir(t)
	testenv.Sh(t, dir, "mkdir -p live/sub; ln -s live alias")
	move := repoint.Move{From: dir + "/live", To: dir + "/copy"}
	for target, want := range map[string]string{
		"../f":            "../f",
		dir + "/live/f":   dir + "/copy/f",
		dir + "/alias/f":  dir + "/copy/f",
		"../../live/f":    dir + "/copy/f",
		dir + "/lively/f": dir + "/lively/f",
		"../../sibling/f": dir + "/live/sub/../../sibling/f",
	} {
		if got := linkInCopy(move, "sub/link", target); got != want {
			t.Errorf("a link to %s leads to %s in the copy, want %s", target, got, want)
		}
	}
}

func TestLeadsOut(t *testing.T) {
	dir := testenv.Dir(t)
	testenv.Sh(t, dir, "mkdir -p live copy/sub outside; ln -s ../outside copy/out")
	move := repoint.Move{From: dir + "/live", To: dir + "/copy"}
	for target, want := range map[string]bool{
		"../new": false, dir + "/live/f": false,
		"../../outside": true, "../../live/f": true, "../out/new": true, "../out/../new": true,
	} {
		if got := leadsOut(move, "sub/link", target); got != want {
			t.Errorf("a link to %s leads out: %v", target, got)
		}
	}
}

func TestTheLargestIgnoredPathsStayBehindWhole(t *testing.T) {
	dir := testenv.Dir(t)
	testenv.Sh(t, dir, "mkdir large small; printf 123 >large/a; printf 123 >large/b; printf 12 >small/a")
	state := &gitstate.State{Root: dir, Ignored: tree.Set{"large": true, "small": true}}
	for budget, want := range map[int64][]string{8: nil, 7: {"large"}, 2: {"large"}} {
		if got, err := overBudget(t.Context(), state, budget); !slices.Equal(got, want) || err != nil {
			t.Errorf("with %d bytes, %q stay behind, %v", budget, got, err)
		}
	}
}

func TestShareUndone(t *testing.T) {
	committed, user := countWords([]byte("keep old")), countWords([]byte("keep new"))
	for fixer, want := range map[string]float64{"keep(new, more)": 0, "keep": 0.5, "keep old new": 0.5, "keep old": 1} {
		if got := shareUndone(committed, user, countWords([]byte(fixer))); got != want {
			t.Errorf("%q undoes %v of the work, want %v", fixer, got, want)
		}
	}
}
