//go:build unix

package paths

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
)

func TestWithin(t *testing.T) {
	for path, want := range map[string]bool{
		"/a/b": true, "/a/b/c": true, "/a/b/..c": true,
		"/a": false, "/a/bc": false, "/a/b/../c": false, "b/c": false, "": false,
	} {
		if got := Within("/a/b", path); got != want {
			t.Errorf("Within(/a/b, %q) = %v", path, got)
		}
	}
}

func TestInGit(t *testing.T) {
	for path, want := range map[string]bool{".git": true, "a/.GIT/hooks": true, ".github/x": false, "a.git/x": false} {
		if got := InGit(path); got != want {
			t.Errorf("InGit(%q) = %v", path, got)
		}
	}
}

func TestCanonical(t *testing.T) {
	dir := testenv.Dir(t)
	testenv.Sh(t, dir, "mkdir -p real/deep; ln -s real/deep deep; ln -s real link; ln -s nowhere dangling; ln -s loop loop")
	// "" stands for a refusal.
	for path, want := range map[string]string{
		"link":           "real",
		"link/new/f":     "real/new/f",
		"link/new/":      "real/new",
		"deep/../new":    "real/new",
		"gone/../link/f": "real/f",
		"dangling":       "",
		"dangling/":      "",
		"dangling/new":   "",
		"loop":           "",
	} {
		got, err := Canonical(dir + "/" + path)
		if (err != nil) != (want == "") || err == nil && got != filepath.Join(dir, want) {
			t.Errorf("Canonical(%q) = %q, %v; want %q", path, got, err, want)
		}
	}
}

func TestWhatCannotBeToldIsNotMissing(t *testing.T) {
	dir := testenv.Dir(t)
	testenv.Sh(t, dir, "touch file; ln -s loop loop")
	for path, want := range map[string]bool{"gone": true, "file/below": true, "file": false, "loop": false} {
		if _, err := os.Stat(filepath.Join(dir, path)); IsMissing(err) != want {
			t.Errorf("IsMissing(%v) = %v", err, !want)
		}
	}
}
