package diff

import "testing"

func TestSameButForSpace(t *testing.T) {
	for _, c := range []struct {
		file, before, after string
		same                bool
	}{
		{"a_test.go", "if a+b!=c {t.Fail()} //why\r\n", "if a + b != c {\n\tt.Fail()\n} // why\n\n", true},
		{"test_a.py", "if a:\n  f(1,\n     2)\ng()", "if a:\n    f(1, 2)\n\n\ng()\n", true},
		{"test_a.py", "if a:\n    f()\nassert b\n", "if a:\n    f()\n    assert b\n", false},
		{"test_a.py", "assert not x", "assert notx", false},
		{"check.sh", "# check\nexit 1\n", "# check exit 1\n", false},
		{"check", "true\nexit 1\n", "true exit 1\n", false},
		{"a.test.js", `eq(f(), "a + b")`, `eq(f(), "a+b")`, false},
	} {
		if got := sameButForSpace(c.file, []byte(c.before), []byte(c.after)); got != c.same {
			t.Errorf("%s: %q to %q is white space alone: %v, want %v", c.file, c.before, c.after, got, c.same)
		}
	}
}
