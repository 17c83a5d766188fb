package scratch

import (
	"reflect"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
	"github.com/recoup/recoup/services/executor/internal/store/gobstore"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

func TestABaselineIsReadBackInBothFormats(t *testing.T) {
	file := tree.Entry{Kind: tree.File, Mode: 0o640, Size: 3, Sum: blob.Sum{1, 2, 31: 3}}
	want := &baseline{Unwatched: tree.Set{"build": true}, Paths: map[string]copied{
		"caf\xe9":   {Live: file, Stamp: tree.Stamp{Inode: 4, Changed: 5}},
		"recent":    {Live: tree.Entry{Kind: tree.File, Sum: blob.Sum{6}}},
		"repointed": {Live: file, Repointed: &tree.Entry{Kind: tree.File, Size: 7}},
		"link":      {Live: tree.Entry{Kind: tree.Link, Target: "recent"}},
		"dir":       {Live: tree.Entry{Kind: tree.Dir, Mode: 0o755}},
	}}
	dir := t.TempDir()
	formatOne := testenv.Must(gobstore.Open[baseline](dir, 1))(t)
	store := testenv.Must(openBaselines(dir))(t)
	testenv.Must(0, formatOne.Save("old", want))(t)
	testenv.Must(0, store.Save("new", want))(t)

	for _, id := range []string{"old", "new"} {
		if got := testenv.Must(store.Load(id))(t); !reflect.DeepEqual(got, want) {
			t.Errorf("the %s baseline is %+v, want %+v", id, got, want)
		}
	}
	if _, err := formatOne.Load("new"); err == nil {
		t.Error("a reader of format 1 took the new baseline, in which it would miss most files")
	}
}
