package gitstate

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/testenv"
)

func newGit() git.Git { return git.New(proc.Standalone(), testenv.Env(), "") }

func TestIsOtherWork(t *testing.T) {
	onMain, detached := Head{Branch: "main", Commit: "1"}, Head{Commit: "1"}
	for _, test := range []struct {
		then, now Head
		want      bool
	}{
		{onMain, Head{Branch: "main", Commit: "2"}, false},
		{onMain, Head{Branch: "renamed", Commit: "1"}, false},
		{onMain, detached, false},
		{onMain, Head{Branch: "other", Commit: "2"}, true},
		{detached, Head{Commit: "2"}, true},
	} {
		if got := test.now.IsOtherWork(test.then); got != test.want {
			t.Errorf("from %v to %v is other work: %v", test.then, test.now, got)
		}
	}
}

func TestRoot(t *testing.T) {
	dir := testenv.Repo(t, "mkdir -p src build/out; touch src/f; echo build >.gitignore; ln -s src link")
	testenv.Sh(t, dir, "git init -q nested; mkdir nested/deep")
	// "" stands for a refusal.
	for given, want := range map[string]string{
		"src": ".", "link": ".", "build/out": "build/out", "nested/deep": "nested",
		".git/refs": "", "src/f": "", "gone": "",
	} {
		got, err := Root(t.Context(), newGit(), filepath.Join(dir, given))
		if (err != nil) != (want == "") || err == nil && got != filepath.Join(dir, want) {
			t.Errorf("Root(%s) = %q, %v; want %q", given, got, err, want)
		}
	}
}

func TestAllThatACommitLacksIsLoose(t *testing.T) {
	dir := testenv.Repo(t, "for f in same edited gone assumed; do echo 1 >$f; done; echo build >.gitignore")
	testenv.Sh(t, dir, `echo 22 >edited; rm gone; git update-index --assume-unchanged assumed; echo 22 >assumed
		mkdir build recoup; touch new build/out recoup/db
		git init -q nested; cd nested; touch f; git add f; git commit -qm m`)
	reader := testenv.Must(New(t.TempDir(), filepath.Join(dir, "recoup")))(t)
	state := testenv.Must(reader.Tree(t.Context(), newGit(), dir))(t)
	// The nested repository's commits would be deleted with it, so its files count too.
	if got := strings.Join(slices.Sorted(maps.Keys(state.Loose)), " "); got != "assumed edited gone nested/f new" {
		t.Errorf("the loose paths are %q", got)
	}
	if !state.Ignored.Covers("build/out") || PartOf(state.Parts, "nested/f").Dir != "nested" || PartOf(state.Parts, "nestedx").Dir != "." {
		t.Errorf("the state is %+v", state)
	}
}
