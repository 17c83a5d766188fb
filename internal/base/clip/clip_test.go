package clip

import (
	"strings"
	"testing"
)

func TestBufferKeepsBothEnds(t *testing.T) {
	for text, want := range map[string]string{
		"abcdef":                                "abcdef",
		"ab" + strings.Repeat(".", 95) + "wxyz": "ab\n[95 bytes left out]\nwxyz",
	} {
		for size := 1; size < 12; size++ {
			b := NewBuffer(2, 4)
			for rest := text; rest != ""; rest = rest[min(size, len(rest)):] {
				_, _ = b.Write([]byte(rest[:min(size, len(rest))]))
			}
			if got := string(b.Bytes()); got != want {
				t.Errorf("in writes of %d: got %q, want %q", size, got, want)
			}
		}
	}
}

func TestHeadCutsBetweenCharacters(t *testing.T) {
	if got := Head("ééééé", 8); got != "éé…" {
		t.Errorf("got %q", got)
	}
}
