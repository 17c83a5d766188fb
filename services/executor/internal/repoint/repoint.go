// Package repoint makes paths that lead into a live tree lead into its copy.
package repoint

import (
	"strings"

	"github.com/recoup/recoup/internal/environ"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
)

// Move maps one tree onto another. The zero value changes nothing.
type Move struct {
	From, To string
}

// Into returns the move from the live tree into a scratch copy, which may be nil.
func Into(s *executorv1.Scratch) Move { return Move{From: s.GetLiveRoot(), To: s.GetRoot()} }

// Back returns the opposite move.
func (m Move) Back() Move { return Move{From: m.To, To: m.From} }

// Text rewrites each mention of From as a whole path, or as the start of one:
// with From "/src/app", neither "/src/app2" nor "/old/src/app" is touched.
func (m Move) Text(s string) string {
	if m.From == "" {
		return s
	}
	var out strings.Builder
	done := 0
	for from := 0; ; {
		i := strings.Index(s[from:], m.From)
		if i < 0 {
			return out.String() + s[done:]
		}
		start, end := from+i, from+i+len(m.From)
		if beginsPath(s[:start]) && (end == len(s) || !inName(s[end])) {
			out.WriteString(s[done:start])
			out.WriteString(m.To)
			done = end
		}
		from = end
	}
}

// beginsPath reports whether a path can begin after this text. One can after a
// short option, as in "-I/src/app".
func beginsPath(before string) bool {
	n := len(before)
	return n == 0 || !inName(before[n-1]) || n >= 2 && before[n-2] == '-' && (n == 2 || !inName(before[n-3]))
}

func inName(c byte) bool {
	return c >= 0x80 || c >= '0' && c <= '9' || c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || strings.IndexByte("._-+@~", c) >= 0
}

// Each rewrites every string of a list.
func (m Move) Each(texts []string) []string {
	moved := make([]string, len(texts))
	for i, text := range texts {
		moved[i] = m.Text(text)
	}
	return moved
}

// Env returns the variables for a process that works in the copy.
func (m Move) Env(env environ.Env) environ.Env {
	if m.From == "" {
		return env
	}
	return m.shadowEditableInstalls(m.Each(env))
}
