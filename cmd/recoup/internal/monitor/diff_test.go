package monitor

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestSplitDiff(t *testing.T) {
	file := func(name, lines string) string {
		return fmt.Sprintf("diff --git a/%s b/%[1]s\nindex 1..2 100644\n--- a/%[1]s\n+++ b/%[1]s\n@@ -1 +1 @@\n%s", name, lines)
	}
	long := func(name string, lines int) string { return file(name, strings.Repeat("+x\n", lines)) }
	for name, c := range map[string]struct {
		diff string
		// room is for each file, in bytes. Zero is no limit.
		room int
		want []string
	}{
		"lines that look like headers": {diff: file("f", "--- a\n+++ b\n index c\n+[1 bytes left out]\n"), want: []string{"f +2 -1"}},
		"modes":                        {diff: "# new empty directory \"logs\"\n" + long("f", 1), want: []string{"Modes and directories +0 -0", "f +1 -0"}},
		"a long file":                  {diff: long("f", maxOpenFile) + long("g", 1), want: []string{"f +300 -0 folded", "g +1 -0"}},
		"a minified file":              {diff: file("f", "+"+strings.Repeat("x", 40_000)+"\n"), want: []string{"f +1 -0 folded"}},
		"many files": {
			diff: strings.Repeat(long("f", 290), 4) + long("g", 1),
			want: []string{"f +290 -0", "f +290 -0", "f +290 -0", "f +290 -0 folded", "g +1 -0"},
		},
		"no line follows a dropped one": {
			diff: file("f", "+a\n+"+strings.Repeat("x", 50)+"\n-b\n") + long("g", 1), room: 40,
			want: []string{"f +2 -1 folded, 2 dropped", "g +1 -0"},
		},
		"a cut within an added line": {
			diff: file("f", "+a\n+run \n[9 bytes left out]\n--force\n+b\n") + long("g", 1),
			want: []string{"f +2 -0", "After the gap +1 -0", "g +1 -0"},
		},
		"a cut within a header": {diff: "diff --git a\n[9 bytes left out]\n" + long("g", 1), want: []string{"a +0 -0", "After the gap +0 -0", "g +1 -0"}},
		"a name that holds b/":  {diff: long("plan b/f", 1), want: []string{"plan b/f +1 -0"}},
		"a quoted name":         {diff: `diff --git "a/\303\251 \"\033" "b/\303\251 \"\033"`, want: []string{`é "\x1b +0 -0`}},
		"a rename":              {diff: "diff --git a/plan b/f b/g\nrename from plan b/f\nrename to g\n", want: []string{"g +0 -0"}},
		"a quoted rename":       {diff: `diff --git a/plan b/f "b/\303\251"` + "\nrename from plan b/f\n" + `rename to "\303\251"`, want: []string{"é +0 -0"}},
	} {
		var got []string
		r := diffReader{fits: func(_ *fileDiff, file, _ int) bool { return c.room == 0 || file <= c.room }}
		for piece := range slices.Chunk([]byte(c.diff), 7) {
			r.add(piece)
		}
		for _, f := range r.end() {
			summary := fmt.Sprintf("%s +%d -%d", f.Name, f.Added, f.Removed)
			if !f.IsOpen {
				summary += " folded"
			}
			if f.Dropped > 0 {
				summary += fmt.Sprintf(", %d dropped", f.Dropped)
			}
			got = append(got, summary)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
