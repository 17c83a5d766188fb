package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/recoup/recoup/cmd/recoup/internal/mdrender"
)

// What is still going on: a reply that is being written, tool calls that have not ended, and silence.

const (
	// RefreshEvery is how often a follower should call Refresh.
	RefreshEvery = 100 * time.Millisecond
	// announceAfter is how long a tool call may take before plain output says that it has begun.
	announceAfter = 2 * time.Second
	maxLiveCalls  = 5
	// maxProse keeps paragraphs readable on a wide terminal.
	maxProse = 100
)

var spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// Refresh shows what is going on now. doing is the work in a few words, for when nothing else shows it.
func (v *View) Refresh(doing string, now time.Time) {
	if !v.IsScreen() {
		v.announceCalls(func(c *openCall) bool { return now.Sub(c.began) > announceAfter })
		return
	}
	turning := accent.Render(string(spinner[now.UnixMilli()/RefreshEvery.Milliseconds()%int64(len(spinner))]))
	lines := v.markdownLines(v.reply.Rest())
	shown := v.calls[max(0, len(v.calls)-maxLiveCalls):]
	for _, c := range shown {
		lines = append(lines, "  "+turning+" "+v.withTime(v.title(c.call), now.Sub(c.began)))
	}
	if len(shown) == 0 && doing != "" {
		lines = append(lines, turning+" "+faint.Render(v.withTime(cmp.Or(v.doing, doing), now.Sub(v.lastActivity))))
	}
	v.draw(lines)
}

// withTime shortens the text, if it must, so that the time stays in sight.
func (v *View) withTime(text string, took time.Duration) string {
	if took < time.Second {
		return text
	}
	suffix := fmt.Sprint(" · ", took.Truncate(time.Second))
	return shorten(text, v.width()-len(suffix)-6) + suffix
}

// Settle ends the live part of the view, and writes down what was still open.
func (v *View) Settle() {
	v.EndLine()
	v.announceCalls(func(*openCall) bool { return true })
	v.calls, v.doing = nil, ""
	v.write("")
}

func (v *View) markdownLines(markdown string) []string {
	lines := mdrender.Lines(markdown, min(v.width()-1, maxProse))
	if len(lines) > 0 && v.inReply {
		lines = slices.Insert(lines, 0, "")
	}
	return lines
}

// stream shows the next piece of a reply: as it is, or at a terminal as rendered Markdown.
func (v *View) stream(text string) {
	if text = Clean(text); text == "" {
		return
	}
	v.announceCalls(func(*openCall) bool { return true })
	if len(v.output) > 0 || v.inThought {
		v.EndLine()
	}
	if !v.IsScreen() {
		v.write(text)
		v.midLine = !strings.HasSuffix(text, "\n")
		return
	}
	for _, block := range v.reply.Add(text) {
		v.writeBlock(block)
	}
}

func (v *View) writeBlock(markdown string) {
	if lines := v.markdownLines(markdown); len(lines) > 0 {
		v.write(strings.Join(lines, "\n") + "\n")
		v.inReply = true
	}
}

// think shows the next piece of the agent's reasoning.
func (v *View) think(text string) {
	v.doing = "The agent is thinking"
	if !v.Verbose {
		return
	}
	if !v.inThought {
		v.EndLine()
	}
	v.inThought = true
	v.commandOutput([]byte(text))
}
