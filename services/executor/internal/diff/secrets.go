package diff

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/base/redact"
)

var (
	hunkHead    = regexp.MustCompile(`^@@[^@]*@@`)
	settingName = regexp.MustCompile(`^(export )?[A-Z][A-Z0-9_]{0,40}=`)
)

// SecretHider passes a diff on, but of files such as .env it keeps only the names of the settings.
type SecretHider struct {
	out io.Writer
	// rest is the start of a line that has not ended.
	rest             []byte
	isSecret, inHunk bool
}

// NewSecretHider returns one that writes to out. Git ends every line of a diff, so nothing is left to flush.
func NewSecretHider(out io.Writer) *SecretHider { return &SecretHider{out: out} }

func (h *SecretHider) Write(p []byte) (int, error) {
	end := bytes.LastIndexByte(p, '\n') + 1
	if end == 0 {
		h.rest = append(h.rest, p...)
		return len(p), nil
	}
	var shown []byte
	for line := range bytes.Lines(append(h.rest, p[:end]...)) {
		shown = append(shown, h.hide(line)...)
	}
	h.rest = slices.Clone(p[end:])
	_, err := h.out.Write(shown)
	return len(p), err
}

func (h *SecretHider) hide(line []byte) []byte {
	namesSecret := func(name []byte) bool { return redact.IsSecretFile(strings.Trim(string(name), "\"\n")) }
	switch {
	case bytes.HasPrefix(line, []byte("diff --git ")):
		h.isSecret, h.inHunk = namesSecret(line), false
	case bytes.HasPrefix(line, []byte("rename from ")):
		h.isSecret = h.isSecret || namesSecret(line[len("rename from "):])
	case h.isSecret && bytes.HasPrefix(line, []byte("@@")):
		// After the numbers, git quotes a line of the file.
		h.inHunk = true
		return append(slices.Clone(hunkHead.Find(line)), '\n')
	case h.inHunk && len(bytes.TrimSpace(line[1:])) > 0 && line[0] != '\\':
		return fmt.Appendf(nil, "%c%s%s\n", line[0], settingName.Find(line[1:]), redact.Mask)
	}
	return line
}
