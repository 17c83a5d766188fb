package lineedit

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"unicode"
)

const (
	pasteStart = "\x1b[200~"
	pasteEnd   = "\x1b[201~"
	// maxInline is the longest paste that can be edited. The line editor holds only a few thousand characters.
	maxInline = 500

	ctrlC = "\x03"
	// endAndEnter moves to the end of the line, and ends it.
	endAndEnter = "\x05\r"
)

// keys stands between the keyboard and the line editor, which knows only short single lines,
// and would take Ctrl-C for the end of the input. A longer paste reaches it as a label.
type keys struct {
	from io.Reader
	// raw has yet to be looked at, and ready is for the editor.
	raw, ready []byte
	// pastes has each label, and then its text.
	pastes    []string
	abandoned bool
}

func (k *keys) Read(p []byte) (int, error) {
	for len(k.ready) == 0 {
		if k.translate() {
			continue
		}
		chunk := make([]byte, 64<<10)
		n, err := k.from.Read(chunk)
		if n == 0 && err != nil {
			return 0, err
		}
		k.raw = append(k.raw, chunk[:n]...)
	}
	n := copy(p, k.ready)
	k.ready = k.ready[n:]
	return n, nil
}

// translate makes the start of raw ready, and reports whether it could without more input.
func (k *keys) translate() bool {
	typed, afterStart, hasPaste := bytes.Cut(k.raw, []byte(pasteStart))
	switch {
	case bytes.HasPrefix([]byte(pasteStart), k.raw):
		return false
	case len(typed) == 0:
		pasted, rest, isWhole := bytes.Cut(afterStart, []byte(pasteEnd))
		if isWhole {
			k.ready, k.raw = []byte(k.asOneLine(string(pasted))), rest
		}
		return isWhole
	case !hasPaste && isUnmarkedPaste(typed):
		k.ready, k.raw = []byte(k.asOneLine(string(typed))), nil
	case typed[0] == ctrlC[0]:
		k.ready, k.raw, k.abandoned = []byte(endAndEnter), k.raw[1:], true
	default:
		typed, _, _ = bytes.Cut(typed, []byte(ctrlC))
		k.ready, k.raw = typed, k.raw[len(typed):]
	}
	return true
}

// isUnmarkedPaste is for terminals that do not mark a paste. Nobody types on past Enter within one read.
func isUnmarkedPaste(chunk []byte) bool {
	return bytes.ContainsAny(bytes.TrimRight(chunk, "\r\n"), "\r\n") || len(chunk) > maxInline
}

// takeAbandoned reports whether Ctrl-C has ended the latest line.
func (k *keys) takeAbandoned() bool {
	was := k.abandoned
	k.abandoned = false
	return was
}

// asOneLine returns a text itself, or a label that expand turns into it.
func (k *keys) asOneLine(text string) string {
	text = strings.ToValidUTF8(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\uFFFD")
	if len(text) <= maxInline && !strings.ContainsFunc(text, unicode.IsControl) {
		return text
	}
	size := fmt.Sprint(len([]rune(text)), " characters")
	if lines := strings.Count(strings.TrimRight(text, "\n"), "\n") + 1; lines > 1 {
		size = fmt.Sprint(lines, " lines")
	}
	label := fmt.Sprintf("[paste %d: %s]", len(k.pastes)/2+1, size)
	k.pastes = append(k.pastes, label, text)
	return label
}

func (k *keys) expand(line string) string { return strings.NewReplacer(k.pastes...).Replace(line) }
