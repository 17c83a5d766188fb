package snapshot

import (
	"io/fs"
	"slices"
	"testing"

	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/testenv"
	"github.com/recoup/recoup/services/executor/internal/gitstate"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

func TestARestoredFileStaysPrivate(t *testing.T) {
	for _, test := range []struct{ present, committed, want fs.FileMode }{
		{0o600, 0o644, 0o600},
		{0o640, 0o755, 0o750},
		{0o700, 0o644, 0o600},
	} {
		got := withPermissionsOf(tree.Entry{Kind: tree.File, Mode: test.present}, tree.Entry{Kind: tree.File, Mode: test.committed})
		if got.Mode != test.want {
			t.Errorf("%+v gave %v", test, got.Mode)
		}
	}
}

func TestTheWayBackTouchesNothingThatEitherSideIgnores(t *testing.T) {
	dir := testenv.Repo(t, "echo committed >f; echo was-ignored >.gitignore")
	blobs := testenv.Must(blob.Open(t.TempDir()))(t)
	store := testenv.Must(Open(t.TempDir(), blobs, testenv.Must(gitstate.New(t.TempDir()))(t)))(t)
	g := git.New(proc.Standalone(), testenv.Env(), "")

	testenv.Sh(t, dir, "echo draft >draft; echo 1 >was-ignored; echo 1 >now-ignored")
	then := testenv.Must(store.Take(t.Context(), g, dir))(t)
	testenv.Sh(t, dir, "echo later >f; rm draft; echo new >new; echo now-ignored >.gitignore; echo 22 >now-ignored")
	now := testenv.Must(store.Take(t.Context(), g, dir))(t)

	var got []string
	for _, c := range testenv.Must(store.Changes(t.Context(), g, now, then, testenv.Dir(t)))(t) {
		after := "gone\n"
		if c.After.Kind == tree.File {
			after = string(testenv.Must(blobs.Bytes(c.After.Sum))(t))
		}
		got = append(got, c.Path+": "+after)
	}
	want := []string{".gitignore: was-ignored\n", "draft: draft\n", "f: committed\n", "new: gone\n"}
	if !slices.Equal(got, want) {
		t.Errorf("the changes are %q, want %q", got, want)
	}
}
