// Package view shows tasks and runs on a terminal. Whatever an agent, a gate or
// a file name holds stays text: it cannot move the cursor or hide a line.
package view

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"

	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

var (
	plain  = lipgloss.NewStyle().TabWidth(lipgloss.NoTabConversion)
	bold   = plain.Bold(true)
	faint  = plain.Faint(true)
	good   = plain.Foreground(lipgloss.Green)
	bad    = plain.Foreground(lipgloss.Red)
	warn   = plain.Foreground(lipgloss.Yellow)
	accent = plain.Foreground(lipgloss.Cyan)
)

// View writes to one stream. It is not safe for concurrent use.
type View struct {
	// ServerFlags go on every command that is suggested, so that it reaches the same server.
	ServerFlags []string

	out io.Writer
	// midLine is set while streamed text has left a line open.
	midLine bool
	// output is the unfinished last line of a command's output.
	output []byte
	// tools are the titles of the tool calls that have been shown.
	tools map[string]string
	// failure is the latest in a task's history.
	failure *launchv1.TaskFailure
}

// New returns a view that uses colour if the stream takes it.
func New(out io.Writer) *View {
	return &View{out: colorprofile.NewWriter(out, os.Environ()), tools: map[string]string{}}
}

func hides(r rune) bool {
	return unicode.IsControl(r) && r != '\n' && r != '\t' || unicode.Is(unicode.Bidi_Control, r)
}

// Clean drops colours and every other control sequence.
func Clean(text string) string {
	return strings.Map(func(r rune) rune {
		if hides(r) {
			return -1
		}
		return r
	}, ansi.Strip(strings.ToValidUTF8(text, "\uFFFD")))
}

// Reveal spells control characters out, for text that a person is to approve.
func Reveal(text string) string {
	var b strings.Builder
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		if hides(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// write drops errors: there is nowhere left to report one.
func (v *View) write(text string) { _, _ = io.WriteString(v.out, text) }

// EndLine finishes whatever streamed text has left open.
func (v *View) EndLine() {
	if v.midLine {
		v.midLine = false
		v.write("\n")
	}
	if rest := v.output; len(rest) > 0 {
		v.output = nil
		v.quote(rest)
	}
}

// lines writes clean text, with each line in a style and after a prefix.
func (v *View) lines(prefix string, style lipgloss.Style, text string) {
	v.EndLine()
	for line := range strings.SplitSeq(Clean(text), "\n") {
		v.write(prefix + style.Render(line) + "\n")
		prefix = strings.Repeat(" ", lipgloss.Width(prefix))
	}
}

// Printf writes a line of plain text.
func (v *View) Printf(format string, args ...any) { v.lines("", plain, fmt.Sprintf(format, args...)) }

// Notef writes a line of progress.
func (v *View) Notef(format string, args ...any) { v.lines("", faint, fmt.Sprintf(format, args...)) }

// Headingf begins a section.
func (v *View) Headingf(format string, args ...any) {
	v.lines("", plain, "")
	v.lines("", bold, fmt.Sprintf(format, args...))
}

// Checkf writes a line that begins with a tick or a cross.
func (v *View) Checkf(ok bool, format string, args ...any) {
	mark := bad.Render("✗ ")
	if ok {
		mark = good.Render("✓ ")
	}
	v.lines(mark, plain, fmt.Sprintf(format, args...))
}

// Ask writes a question, and leaves the cursor after it.
func (v *View) Ask(question string) {
	v.EndLine()
	v.write(bold.Render(question) + " ")
}

func (v *View) stream(text string) {
	if text = Clean(text); text != "" {
		if len(v.output) > 0 {
			v.EndLine()
		}
		v.write(text)
		v.midLine = !strings.HasSuffix(text, "\n")
	}
}

// commandOutput shows whole lines only, so that no control sequence is cut in two.
func (v *View) commandOutput(chunk []byte) {
	const maxLine = 4 << 10
	text := append(v.output, chunk...) //nolint:gocritic // v.output is replaced below.
	v.output = nil
	whole := bytes.LastIndexByte(text, '\n') + 1
	if len(text)-whole > maxLine {
		whole = len(text)
	}
	v.quote(text[:whole])
	v.output = text[whole:]
}

// quote writes a program's output behind a bar.
func (v *View) quote(output []byte) {
	if len(output) == 0 {
		return
	}
	v.EndLine()
	// Styling and writing each line by itself would make a chatty gate take seconds longer.
	var quoted strings.Builder
	bar := faint.Render("  │ ")
	for line := range strings.Lines(string(output)) {
		// A progress bar redraws its line; its last state is enough.
		line = strings.TrimRight(line, "\r\n")
		quoted.WriteString(bar + Clean(line[strings.LastIndexByte(line, '\r')+1:]) + "\n")
	}
	v.write(quoted.String())
}

// Output quotes the end of what a program printed.
func (v *View) Output(output []byte) { v.tail(output, 20) }

// tail quotes the last lines of a program's output.
func (v *View) tail(output []byte, n int) {
	lines := bytes.SplitAfter(bytes.TrimRight(output, "\n"), []byte("\n"))
	v.quote(bytes.Join(lines[max(0, len(lines)-n):], nil))
}

// Diff writes a unified diff in colour.
func (v *View) Diff(prefix string, diff []byte) {
	for line := range strings.Lines(Reveal(string(diff))) {
		style := plain
		switch {
		case strings.HasPrefix(line, "diff --git "):
			style = bold
		case strings.HasPrefix(line, "@@"):
			style = accent
		case line[0] == '+':
			style = good
		case line[0] == '-':
			style = bad
		}
		v.lines(prefix, style, strings.TrimSuffix(line, "\n"))
	}
}

// Table writes rows in columns. A row of headings comes first, unless it is nil.
func (v *View) Table(indent string, headings []string, rows [][]string) {
	if headings != nil {
		rows = append([][]string{headings}, rows...)
	}
	widths := map[int]int{}
	for _, row := range rows {
		for i := range row {
			row[i] = strings.ReplaceAll(Clean(row[i]), "\n", " ")
			widths[i] = max(widths[i], lipgloss.Width(row[i]))
		}
	}
	for n, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(cell + strings.Repeat(" ", widths[i]-lipgloss.Width(cell)+2))
		}
		style := plain
		if n == 0 && headings != nil {
			style = faint
		}
		v.lines(indent, style, strings.TrimRight(line.String(), " "))
	}
}
