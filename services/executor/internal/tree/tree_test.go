//go:build unix

package tree

import (
	"crypto/sha256"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
)

func TestWritable(t *testing.T) {
	for p, want := range map[string]bool{
		"a/b": true, ".gitignore": true, "..a": true,
		"": false, ".": false, "/a": false, "../a": false, "a/../b": false, "a/": false, "a/.Git/config": false,
	} {
		if got := Writable(p); got != want {
			t.Errorf("Writable(%q) = %v", p, got)
		}
	}
}

func TestASetCoversWholeNamesOnly(t *testing.T) {
	for p, want := range map[string]bool{"a/b": true, "a/b/c/d": true, "a": false, "a/bc": false} {
		if got := (Set{"a/b": true}).Covers(p); got != want {
			t.Errorf("Covers(%q) = %v", p, got)
		}
	}
}

func TestLookFollowsNoLinkAndOpensNoFIFO(t *testing.T) {
	dir := testenv.Dir(t)
	testenv.Sh(t, dir, "mkdir -m 750 d; printf abc >d/f; chmod 640 d/f; ln -s d link; mkfifo fifo")
	root := testenv.Must(Open(dir))(t)
	defer root.Close()
	for p, want := range map[string]Entry{
		"d":         {Kind: Dir, Mode: 0o750},
		"d/f":       {Kind: File, Mode: 0o640, Size: 3, Sum: sha256.Sum256([]byte("abc"))},
		"link":      {Kind: Link, Target: "d"},
		"fifo":      {Kind: Special},
		"link/f":    {},
		"d/f/below": {},
		"gone/f":    {},
	} {
		if got, err := root.Look(p); got != want || err != nil {
			t.Errorf("Look(%q) = %+v, %v", p, got, err)
		}
	}
}
