package diff

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"strconv"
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
	out := bytes.NewBuffer(extraHeaders(d.changes))
	if err := d.write(ctx, NewSecretHider(out), "--abbrev"); err != nil {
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
	text := strings.NewReplacer(masks...).Replace(string(r.Bytes(out.Bytes())))
	cut := clip.NewBuffer(maxReadable/2, maxReadable/2-gapRoom)
	_, err := cut.Write([]byte(text))
	return cut.Bytes(), err
}

// Lines are how many a change adds and removes.
type Lines struct{ Added, Removed int32 }

// LinesIfCut returns each file's lines, if a readable diff has been cut and so cannot tell them.
func (d Differ) LinesIfCut(ctx context.Context, readable []byte) (map[string]Lines, error) {
	if len(readable) < maxReadable-gapRoom {
		return nil, nil
	}
	entries, err := d.git.Paths(ctx, "diff-tree", "-r", "-z", "--numstat", "--no-renames", "before", "after", "--")
	all := map[string]Lines{}
	for _, entry := range entries {
		fields := strings.SplitN(entry, "\t", 3)
		// A binary file has dashes in place of the numbers, and counts as no lines.
		added, _ := strconv.ParseInt(fields[0], 10, 32)
		removed, _ := strconv.ParseInt(fields[1], 10, 32)
		all[fields[2]] = Lines{Added: int32(added), Removed: int32(removed)}
	}
	return all, err
}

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
