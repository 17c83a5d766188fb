package diff

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

const (
	maxReadable = 256 << 10
	// gapRoom is for the line that says how much was cut.
	gapRoom = 64
	// A shorter line of a secret could be ordinary text as well.
	minSecretLine = 8
)

// Readable returns the diff without binary payloads, redacted and then cut to
// 256 KiB. The secrets are those that the changed files hold.
func (d Differ) Readable(ctx context.Context, r *redact.Redactor, secrets []string) ([]byte, error) {
	out, err := d.run(ctx, "--abbrev")
	if err != nil {
		return nil, err
	}
	// A hunk may show the middle of a key, where no pattern can know it for one.
	var masks []string
	for _, secret := range secrets {
		for line := range strings.Lines(secret) {
			if line = strings.TrimSpace(line); len(line) >= minSecretLine && strings.Contains(secret, "\n") {
				masks = append(masks, line, redact.Mask)
			}
		}
	}
	text := strings.NewReplacer(masks...).Replace(string(r.Bytes(append(extraHeaders(d.changes), hideSecretFiles(out)...))))
	cut := clip.NewBuffer(maxReadable/2, maxReadable/2-gapRoom)
	_, err = cut.Write([]byte(text))
	return cut.Bytes(), err
}

// hideSecretFiles keeps only the names of the settings in files such as .env.
func hideSecretFiles(diff []byte) (out []byte) {
	secret, inHunk := false, false
	for line := range bytes.Lines(diff) {
		switch {
		case bytes.HasPrefix(line, []byte("diff --git ")):
			secret, inHunk = redact.IsSecretFile(strings.TrimRight(string(line), "\"\n")), false
		case secret && bytes.HasPrefix(line, []byte("@@")):
			// After the numbers, git quotes a line of the file.
			line, inHunk = append(slices.Clone(hunkHead.Find(line)), '\n'), true
		case inHunk && len(bytes.TrimSpace(line[1:])) > 0 && line[0] != '\\':
			line = fmt.Appendf(nil, "%c%s%s\n", line[0], settingName.Find(line[1:]), redact.Mask)
		}
		out = append(out, line...)
	}
	return out
}

var (
	hunkHead    = regexp.MustCompile(`^@@[^@]*@@`)
	settingName = regexp.MustCompile(`^(export )?[A-Z][A-Z0-9_]{0,40}=`)
)

// extraHeaders lists what git's format has no words for, so that it too is reviewed:
// full modes, and directories that no changed file accounts for.
func extraHeaders(changes []tree.Change) (lines []byte) {
	parents := tree.Set{}
	for _, c := range changes {
		parents.AddParents(c.Path)
	}
	for _, c := range changes {
		before, after := c.Before, c.After
		switch {
		case before.Kind == after.Kind && before.Mode != after.Mode:
			lines = fmt.Appendf(lines, "# mode of %q: %04o to %04o\n", c.Path, octal(before.Mode), octal(after.Mode))
		case before.Kind != after.Kind && octal(after.Mode)&0o7002 != 0:
			lines = fmt.Appendf(lines, "# mode of %q: %04o\n", c.Path, octal(after.Mode))
		case parents[c.Path] || before.Kind == after.Kind:
		case after.Kind == tree.Dir:
			lines = fmt.Appendf(lines, "# new empty directory %q\n", c.Path)
		case before.Kind == tree.Dir:
			lines = fmt.Appendf(lines, "# deleted empty directory %q\n", c.Path)
		}
	}
	return lines
}

// octal returns a mode as chmod writes it.
func octal(mode fs.FileMode) fs.FileMode {
	bits := mode.Perm()
	for flag, bit := range map[fs.FileMode]fs.FileMode{fs.ModeSetuid: 0o4000, fs.ModeSetgid: 0o2000, fs.ModeSticky: 0o1000} {
		if mode&flag != 0 {
			bits |= bit
		}
	}
	return bits
}
