package diff

import (
	"bytes"
	"path"
	"regexp"
	"slices"
)

// A token is a comment, a string on one line, a word, or any other character.
var token = regexp.MustCompile(`(?:#|//).*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[\w\x{80}-\x{10FFFF}]+|\S`)

var (
	indentMatters = []string{".py", ".pyi", ".yml", ".yaml"}
	linesMatter   = append([]string{"", ".sh", ".bash", ".bats", ".rb", ".toml", ".ini", ".cfg", ".mk"}, indentMatters...)
)

// sameButForSpace reports whether two texts differ only as a formatter would make
// them. White space that moves code into a comment, a string or a block is more than that.
func sameButForSpace(file string, a, b []byte) bool {
	return bytes.IndexByte(a, 0) < 0 && bytes.Equal(skeleton(path.Ext(file), a), skeleton(path.Ext(file), b))
}

func skeleton(ext string, text []byte) (out []byte) {
	var brackets int
	var indents []int
	for line := range bytes.Lines(text) {
		tokens := token.FindAll(line, -1)
		if len(tokens) > 0 && !isComment(tokens[0]) && brackets <= 0 && slices.Contains(linesMatter, ext) {
			out = append(out, '\n')
			if slices.Contains(indentMatters, ext) {
				indent := len(line) - len(bytes.TrimLeft(line, " \t"))
				indents = append(slices.DeleteFunc(indents, func(outer int) bool { return outer >= indent }), indent)
				out = append(out, bytes.Repeat([]byte{'\t'}, len(indents))...)
			}
		}
		for _, t := range tokens {
			switch {
			case isComment(t):
				t = bytes.Join(bytes.Fields(t), nil)
			case bytes.ContainsAny(t[:1], "([{"):
				brackets++
			case bytes.ContainsAny(t[:1], ")]}"):
				brackets--
			}
			out = append(append(out, t...), 0)
		}
	}
	return out
}

func isComment(t []byte) bool { return t[0] == '#' || bytes.HasPrefix(t, []byte("//")) }
