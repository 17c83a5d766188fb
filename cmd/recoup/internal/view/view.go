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
	"time"
	"unicode"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"

	"github.com/recoup/recoup/cmd/recoup/internal/mdrender"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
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

	// Workspace is where the agent works. Paths within it are shown from there.
	Workspace string
	// Verbose shows all of each tool call's result, and the agent's reasoning.
	Verbose bool
	// LeavesQuestions is for a follower that puts them to a person itself, one at a time.
	LeavesQuestions bool
	// OmitsPrompts is for a person who has just typed them on this screen.
	OmitsPrompts bool
	// NamesPhases labels a run's steps as its ledger and its trace do.
	NamesPhases bool

	out io.Writer
	// terminal is what says how wide the view is, or nil.
	terminal *os.File
	// drawn is what the next write erases.
	drawn string
	// onQuestion is set while the cursor is known to stand after a question.
	onQuestion bool
	// midLine is set while streamed text has left a line open.
	midLine bool
	// output is the unfinished last line of a command's output, or with inThought of the agent's reasoning.
	output    []byte
	inThought bool
	// reply has the Markdown that may still change. inReply is set once some of that reply has been written.
	reply   mdrender.Stream
	inReply bool

	calls []*openCall
	plan  *commonv1.Plan
	// asked is the id of the question that was shown last.
	asked string
	// doing is what the agent is known to be busy with, since lastActivity.
	doing        string
	lastActivity time.Time
	// failure is the latest in a task's history.
	failure *launchv1.TaskFailure
	// failureShown is the stamp of the latest one that was shown whole.
	failureShown string
}

// New returns a view that uses colour if the stream takes it.
func New(out io.Writer) *View {
	terminal, _ := out.(*os.File)
	return &View{out: colorprofile.NewWriter(out, os.Environ()), terminal: terminal, lastActivity: time.Now()}
}

// Through returns a view that writes to a pager, as it would to the pager's terminal.
func (v *View) Through(pager io.Writer) *View {
	paged := New(v.terminal)
	paged.ServerFlags, paged.Verbose = v.ServerFlags, v.Verbose
	paged.out = &colorprofile.Writer{Forward: pager, Profile: colorprofile.Detect(v.terminal, os.Environ())}
	return paged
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
func (v *View) write(text string) {
	if v.onQuestion && text != "" {
		text, v.onQuestion = "\n"+text, false
	}
	_, _ = io.WriteString(v.out, v.erasure()+text)
}

// BelowQuestion has show write below a question that is still open, and reports whether it has written anything.
func (v *View) BelowQuestion(show func()) (wrote bool) {
	v.onQuestion = true
	show()
	wrote, v.onQuestion = !v.onQuestion, false
	return wrote
}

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
	if rest := v.reply.Rest(); rest != "" {
		v.reply = mdrender.Stream{}
		v.writeBlock(rest)
	}
	v.inReply, v.inThought = false, false
}

// lines writes prose, which at a terminal is folded to fit.
func (v *View) lines(prefix string, style lipgloss.Style, text string) {
	if width := v.width(); width > 0 {
		text = Wrap(Clean(text), width-lipgloss.Width(prefix)-1)
	}
	v.verbatim(prefix, style, text)
}

// verbatim writes clean text, with each line in a style and after a prefix.
func (v *View) verbatim(prefix string, style lipgloss.Style, text string) {
	v.EndLine()
	for line := range strings.SplitSeq(Clean(text), "\n") {
		v.write(prefix + style.Render(line) + "\n")
		prefix = strings.Repeat(" ", lipgloss.Width(prefix))
	}
}

// Printf writes a line of plain text.
func (v *View) Printf(format string, args ...any) { v.lines("", plain, fmt.Sprintf(format, args...)) }

// Value writes a line that a program may read, and so is never folded.
func (v *View) Value(text string) { v.verbatim("", plain, text) }

// Notef writes a line of progress.
func (v *View) Notef(format string, args ...any) { v.lines("", faint, fmt.Sprintf(format, args...)) }

// Headingf begins a section.
func (v *View) Headingf(format string, args ...any) {
	v.verbatim("", plain, "")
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
	wasThinking := v.inThought
	v.EndLine()
	v.inThought = wasThinking
	// Styling and writing each line by itself would make a chatty gate take seconds longer.
	var quoted strings.Builder
	bar := faint.Render("  │ ")
	for line := range strings.Lines(string(output)) {
		quoted.WriteString(bar + lastRedraw(line) + "\n")
	}
	v.write(quoted.String())
}

// lastRedraw cleans a line of output. A progress bar redraws its line, and its last state is enough.
func lastRedraw(line string) string {
	line = strings.TrimRight(line, "\r\n")
	return Clean(line[strings.LastIndexByte(line, '\r')+1:])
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
		v.verbatim(prefix, style, strings.TrimSuffix(line, "\n"))
	}
}
