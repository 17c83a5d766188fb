package diff

import (
	"strings"
	"testing"
)

func TestJudgeResolution(t *testing.T) {
	id := strings.Repeat("a", 40)
	hunk := func(ours, theirs string) string {
		return "<<<<<<< " + id + "\n" + ours + "\n||||||| aaaaaaa\nold\n=======\n" + theirs + "\n>>>>>>> " + id + "\n"
	}
	const heading = "Title\n=======\n"
	before := heading + hunk("mine 1", "theirs 1") + "middle\n" + hunk("mine 2", "theirs 2")
	for after, want := range map[string]struct{ leavesMarkers, dropsSide bool }{
		heading + "both 1\nmiddle\nboth 2\n":                    {},
		heading + "mine 1\nmiddle\ntheirs 2\n":                  {},
		heading + "mine 1\nmiddle\nmine 2\n":                    {dropsSide: true},
		heading + "theirs  1\n\nmiddle\ntheirs 2":               {dropsSide: true},
		heading + "both 1\nmiddle\n" + hunk("mine", "theirs"):   {leavesMarkers: true},
		heading + "mine 1\n=======\ntheirs 1\nmiddle\nboth 2\n": {leavesMarkers: true},
		heading + "<<<<<<< HEAD\nboth 1\nmiddle\nboth 2\n":      {leavesMarkers: true},
	} {
		for _, ending := range []string{"\n", "\r\n"} {
			saved := func(text string) []byte { return []byte(strings.ReplaceAll(text, "\n", ending)) }
			if leavesMarkers, dropsSide := judgeResolution(saved(before), saved(after)); leavesMarkers != want.leavesMarkers || dropsSide != want.dropsSide {
				t.Errorf("%q leaves markers: %v; drops a side: %v", saved(after), leavesMarkers, dropsSide)
			}
		}
	}
	if leavesMarkers, _ := judgeResolution([]byte("plain\n"), []byte(before)); leavesMarkers {
		t.Error("a file that had no conflict was judged")
	}
}
