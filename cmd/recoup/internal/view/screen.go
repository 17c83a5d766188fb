package view

import (
	"fmt"
	"os"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// What a view does only at a terminal: it fits text to the width, and redraws its last few lines in place.

// size returns zeros unless the view is on a terminal that can be drawn on.
func (v *View) size() (width, height int) {
	if v.terminal == nil || os.Getenv("TERM") == "dumb" {
		return 0, 0
	}
	width, height, _ = term.GetSize(int(v.terminal.Fd())) // A stream that is no terminal has no size.
	return width, height
}

func (v *View) width() int {
	width, _ := v.size()
	return width
}

// IsScreen reports whether the view can redraw what it has shown.
func (v *View) IsScreen() bool { return v.width() > 0 }

// draw puts styled lines below all that has been written, in place of those that it put there last.
// The next write takes them away again.
func (v *View) draw(lines []string) {
	width, height := v.size()
	// A line that wrapped, or that scrolled off the top, could not be erased.
	lines = lines[max(0, len(lines)-max(height-1, 1)):]
	fitted := make([]string, len(lines))
	for i, line := range lines {
		fitted[i] = ansi.Truncate(strings.ReplaceAll(line, "\t", "    "), width-1, "…")
	}
	if text := strings.Join(fitted, "\n"); text != v.drawn {
		v.write(text)
		v.drawn = text
	}
}

// erasure returns what takes the drawn lines away.
func (v *View) erasure() string {
	if v.drawn == "" {
		return ""
	}
	up := ""
	if n := strings.Count(v.drawn, "\n"); n > 0 {
		up = ansi.CursorUp(n)
	}
	v.drawn = ""
	return fmt.Sprint("\r", up, ansi.EraseScreenBelow)
}

// fold breaks a line at its spaces, so that it fits a width. It never cuts a word, which may be a path to copy.
// A width of zero or less changes nothing.
func fold(line string, width int) (lines []string) {
	if width <= 0 || lipgloss.Width(line) <= width {
		return []string{line}
	}
	text := strings.TrimLeft(line, " ")
	margin := line[:len(line)-len(text)]
	current := margin
	for word := range strings.SplitSeq(text, " ") {
		switch {
		case current == margin:
			current += word
		case lipgloss.Width(current)+1+lipgloss.Width(word) > width:
			lines, current = append(lines, current), margin+word
		default:
			current += " " + word
		}
	}
	return append(lines, current)
}

// Wrap folds each line of a text to a width.
func Wrap(text string, width int) string {
	var lines []string
	for line := range strings.SplitSeq(text, "\n") {
		lines = append(lines, fold(line, width)...)
	}
	return strings.Join(lines, "\n")
}

// oneLine returns the first line of a text, with a mark if there are more.
func oneLine(text string) string {
	first, _, hasMore := strings.Cut(strings.TrimSpace(Clean(text)), "\n")
	if hasMore {
		first += " …"
	}
	return strings.ReplaceAll(first, "\t", " ")
}
