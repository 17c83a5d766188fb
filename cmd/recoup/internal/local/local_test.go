package local

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
)

func TestDiskReadsCheckouts(t *testing.T) {
	outside := testenv.Dir(t)
	linked := filepath.Join(outside, "linked")
	repo := testenv.Repo(t, "mkdir web; echo a >web/a")
	testenv.Sh(t, repo, "git remote add origin https://example.com/acme/shop.git; git worktree add -q '"+linked+"'")

	for dir, want := range map[string]struct{ top, mainTop string }{
		filepath.Join(repo, "web"):   {top: repo},
		filepath.Join(linked, "web"): {top: linked, mainTop: repo},
		outside:                      {},
	} {
		if top := (Disk{}).Top(t.Context(), dir); top != want.top {
			t.Errorf("the top of %s is %q, want %q", dir, top, want.top)
		}
		_, mainTop, isLinked := Disk{}.LinkedWorktree(t.Context(), dir)
		if mainTop != want.mainTop || isLinked != (want.mainTop != "") {
			t.Errorf("the main checkout of %s is %q, %v; want %q", dir, mainTop, isLinked, want.mainTop)
		}
	}
	t.Chdir(repo)
	if got := (Disk{}).RemoteURLs(t.Context()); !slices.Equal(got, []string{"https://example.com/acme/shop.git"}) {
		t.Errorf("the remotes are %q", got)
	}
}
