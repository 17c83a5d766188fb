package mdrender

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
)

func shown(markdown string, width int) string {
	return ansi.Strip(strings.Join(Lines(markdown, width), "\n"))
}

func TestLines(t *testing.T) {
	for _, c := range []struct{ markdown, want string }{
		{"# Title\nSome **bold** and `a*b*c`.", "Title\n\nSome bold and a*b*c."},
		{"one\ntwo", "one\ntwo"},
		{"- a word that is long enough to be wrapped\n  1. inner\n- [x] done", "• a word that is long enough\n  to be wrapped\n  1. inner\n• [x] done"},
		{"```go\nif a < b && theLineIsLongerThanTheScreen {\n\n}\n```", "  if a < b && theLineIsLongerThanTheScreen {\n  \n  }"},
		{"[docs](http://x.test) <b>&#27;</b> \\*", "docs (http://x.test)\n<b>&#27;</b> *"},
		{"> quoted", "│ quoted"},
		{"| a | b |\n|---|---|\n| 100 | 2 |", "a    b\n100  2"},
		{"| name | note |\n|---|---|\n| a long name | and a longer note too |", "• name: a long name\n  note: and a longer note too"},
		{"<!--\nhidden\n-->", "<!--\nhidden\n-->"},
	} {
		if got := shown(c.markdown, 30); got != c.want {
			t.Errorf("%q is shown as\n%s\nwant\n%s", c.markdown, got, c.want)
		}
	}
}

func TestAStreamLosesNothingHoweverItIsCut(t *testing.T) {
	const text = "Intro.\n\n```\ncode\n\nmore code\n```\n\n1. one\n\n   still one\n\nEnd"
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		var s Stream
		var blocks []string
		for rest := text; rest != ""; {
			n := 1 + random.IntN(min(len(rest), 12))
			blocks, rest = append(blocks, s.Add(rest[:n])...), rest[n:]
		}
		if got := strings.Join(append(blocks, s.Rest()), "|"); got != "Intro.\n\n|```\ncode\n\nmore code\n```\n\n|1. one\n\n   still one\n\nEnd" {
			t.Fatalf("the blocks are %q", got)
		}
	}
}

func TestALongBlockOfCodeStaysCode(t *testing.T) {
	var s Stream
	blocks := s.Add("```\n" + strings.Repeat("# not a heading\n", 2000))
	if len(blocks) != 1 || !strings.HasPrefix(shown(s.Rest(), 80), "  # not a heading") {
		t.Errorf("%d blocks, and the rest is %.40q", len(blocks), s.Rest())
	}
}
