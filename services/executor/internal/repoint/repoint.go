// Package repoint makes paths that lead into a live tree lead into its copy.
package repoint

import (
	"strings"

	"github.com/recoup/recoup/internal/base/environ"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
)

// Move maps one tree onto another. The zero value changes nothing.
type Move struct {
	// From and To are canonical paths.
	From, To string
	// home is what "~" and "$HOME" stand for. If it is empty, they are left alone.
	home string
	// linked are the names of links in From whose targets move with it.
	linked []string
}

// Into returns the move from the live tree into a scratch copy, which may be nil.
func Into(s *executorv1.Scratch) Move {
	return Move{From: s.GetLiveRoot(), To: s.GetRoot(), linked: s.GetLinkedSources()}
}

// WithHome returns a move that also follows paths from the home directory in env.
func (m Move) WithHome(env environ.Env) Move {
	m.home = env.Get("HOME")
	return m
}

// Canonicalize rewrites every spelling of a tree's path in a text as the canonical one.
func Canonicalize(root, text string) string { return Move{From: root, To: root}.Text(text) }

// Back returns the opposite move.
func (m Move) Back() Move { return Move{From: m.To, To: m.From} }

// Text rewrites each path that leads into From, whether it says so or gets there
// through links. With From "/src/app", neither "/src/app2" nor "/old/src/app" is touched.
func (m Move) Text(s string) string { return m.rewrite(newResolver(m), s) }

// Each rewrites every string of a list.
func (m Move) Each(texts []string) []string {
	r := newResolver(m)
	moved := make([]string, len(texts))
	for i, text := range texts {
		moved[i] = m.rewrite(r, text)
	}
	return moved
}

// Env returns the variables for a process that works in the copy.
func (m Move) Env(env environ.Env) environ.Env {
	if m.From == "" {
		return env
	}
	return m.shadowEditableInstalls(m.WithHome(env).Each(env))
}

func (m Move) rewrite(r *resolver, s string) string {
	if m.From == "" {
		return s
	}
	var out strings.Builder
	for i := 0; i < len(s); {
		if beginsPath(s[:i]) {
			if moved, length := r.match(s[i:]); length > 0 {
				out.WriteString(moved)
				i += length
				continue
			}
		}
		out.WriteByte(s[i])
		i++
	}
	return out.String()
}

// beginsPath reports whether a path can begin after this text.
func beginsPath(before string) bool {
	n := len(before)
	if n == 0 || !inName(before[n-1]) {
		return true
	}
	// One can also follow a short option, as in "-I/src/app", or a colour code.
	afterOption := n >= 2 && before[n-2] == '-' && (n == 2 || !inName(before[n-3]))
	afterColour := before[n-1] == 'm' && strings.HasSuffix(strings.TrimRight(before[:n-1], "0123456789;"), "\x1b[")
	return afterOption || afterColour
}

// endsName reports whether a file's name can end before this text.
func endsName(after string) bool {
	endsSentence := after == "." || strings.HasPrefix(after, ". ") || strings.HasPrefix(after, ".\n")
	return after == "" || !inName(after[0]) || endsSentence
}

func inName(c byte) bool {
	isAlphanumeric := c >= '0' && c <= '9' || c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z'
	return isAlphanumeric || c >= 0x80 || strings.IndexByte("._-+@~", c) >= 0
}
