package markdown

import "testing"

func TestTextCannotEndItsQuoting(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{Fence("\n"), ""},
		{Fence("a\n"), "```\na\n```"},
		{Fence("````\n# b"), "`````\n````\n# b\n`````"},
		{Code("a\n\n# b"), "`a # b`"},
		{Code("`a`"), "`` `a` ``"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
