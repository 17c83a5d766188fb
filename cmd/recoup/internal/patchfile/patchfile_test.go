package patchfile

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
)

func TestARealDiffIsSplitWhereverItIsCut(t *testing.T) {
	repo := testenv.Repo(t, `seq 20 >old; printf -- '-- a\nkept\n' >'a b/c' 2>/dev/null || { mkdir 'a b'; printf -- '-- a\nkept\n' >'a b/c'; }`)
	diff := testenv.Sh(t, repo, `git mv old new; printf 'kept\n++ b\ndiff --git a/x b/x\n' >'a b/c'; printf '\0' >bin; echo x >née
		git add -A; git diff --cached --binary -M`) + "\n"
	for _, size := range []int{1, 7, len(diff)} {
		var s Splitter
		var files []File
		for piece := range slices.Chunk([]byte(diff), size) {
			files = append(files, s.Add(piece)...)
		}
		var got []string
		var whole strings.Builder
		for _, f := range append(files, s.End()...) {
			got = append(got, fmt.Sprint(f.OldPath, ">", f.Path, " ", f.Added, f.Removed, f.IsBinary))
			whole.Write(f.Text)
		}
		want := []string{"a b/c>a b/c 2 1 false", "bin>bin 0 0 true", "old>new 0 0 false", "née>née 1 0 false"}
		if !slices.Equal(got, want) || whole.String() != diff {
			t.Errorf("in pieces of %d: got %q, want %q", size, got, want)
		}
	}
}

func TestMatches(t *testing.T) {
	f := File{Path: "src/app/main.go", OldPath: "main.c"}
	for pattern, want := range map[string]bool{"src": true, "src/app/main.go": true, "*.go": true, "src/*/*.go": true, "main.c": true, ".": true, "sr": false, "main.go": false} {
		if f.Matches(pattern) != want {
			t.Errorf("%q: want %t", pattern, want)
		}
	}
}
