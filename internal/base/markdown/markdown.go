// Package markdown puts other people's text into a prompt or a page, so that it stays text.
package markdown

import "strings"

// Fence returns text as a code block, or "" if there is none. The fence has more
// backticks than the text holds in a row, so the text cannot end it.
func Fence(text string) string {
	body := strings.TrimRight(strings.ToValidUTF8(text, "\uFFFD"), "\n")
	if body == "" {
		return ""
	}
	fence := strings.Repeat("`", max(longestRun(body), 2)+1)
	return fence + "\n" + body + "\n" + fence
}

// Code returns text as a code span, on one line.
func Code(text string) string {
	body := strings.Join(strings.Fields(strings.ToValidUTF8(text, "\uFFFD")), " ")
	ticks := strings.Repeat("`", longestRun(body)+1)
	if len(ticks) > 1 {
		body = " " + body + " "
	}
	return ticks + body + ticks
}

func longestRun(text string) (longest int) {
	length := 0
	for _, c := range []byte(text) {
		if length++; c != '`' {
			length = 0
		}
		longest = max(longest, length)
	}
	return longest
}
