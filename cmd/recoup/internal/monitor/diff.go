package monitor

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
)

// Longer files start folded, so that the other files and the buttons stay within reach.
const (
	maxOpenFile = 300
	maxOpen     = 1000
)

// fileDiff is one file's part of a unified diff.
type fileDiff struct {
	Name           string
	Added, Removed int
	Blocks         []*block
	IsOpen         bool
	// Dropped counts the lines that there was no room for.
	Dropped int

	lines, size int
}

// block is a run of lines of one kind.
type block struct {
	Kind lineKind
	Text strings.Builder
}

// lineKind is also a class in the style sheet.
type lineKind string

const (
	added     lineKind = "added"
	removed   lineKind = "removed"
	unchanged lineKind = "unchanged"
	remark    lineKind = "remark"
)

// gap is where a proposal's diff has been cut. No line of a file can begin so.
var gap = regexp.MustCompile(`(?m)^\[\d+ bytes left out\]$`)

// wholeDiff drops only the headers that repeat a file's name: a person must see all that they approve.
func wholeDiff(diff []byte) []*fileDiff {
	return splitDiff(diff, func(int, int) bool { return true })
}

// splitDiff keeps a file's lines for as long as fits says so of the file's size and of the whole.
func splitDiff(diff []byte, fits func(file, all int) bool) (files []*fileDiff) {
	inHunk, afterGap, size := false, false, 0
	for line := range strings.Lines(view.Reveal(string(diff))) {
		line = strings.TrimSuffix(line, "\n")
		isFragment := afterGap
		afterGap = false
		switch names, isHeader := strings.CutPrefix(line, "diff --git "); {
		case isHeader:
			files, inHunk = append(files, &fileDiff{Name: fileName(names)}), false
			continue
		case gap.MatchString(line):
			// What follows may be another file's.
			files, inHunk, afterGap = append(files, &fileDiff{Name: "After the gap"}), true, true
		case len(files) == 0:
			files = append(files, &fileDiff{Name: "Modes and directories"})
		}
		f, kind := files[len(files)-1], remark
		switch first := line[:min(len(line), 1)]; {
		case isFragment: // The cut took its start, so a sign there is only text.
		case !inHunk && strings.HasPrefix(line, "rename to "):
			f.Name = unquote(strings.TrimPrefix(line, "rename to "))
		case first == "@":
			inHunk = true
		case !inHunk && (first == "+" || first == "-" || strings.HasPrefix(line, "index ")):
			continue
		case first == "+":
			f.Added, kind = f.Added+1, added
		case first == "-":
			f.Removed, kind = f.Removed+1, removed
		case first == " ":
			kind = unchanged
		}
		if f.Dropped > 0 || !fits(f.size+len(line), size+len(line)) {
			f.Dropped++
			continue
		}
		size += len(line) + 1
		f.add(kind, line)
	}
	open := 0
	for _, f := range files {
		// A minified file has few lines, and fills as many screens.
		height := max(f.lines, f.size/100)
		if f.IsOpen = f.Dropped == 0 && height <= maxOpenFile && open+height <= maxOpen; f.IsOpen {
			open += height
		}
	}
	return files
}

func (f *fileDiff) add(kind lineKind, line string) {
	if len(f.Blocks) == 0 || f.Blocks[len(f.Blocks)-1].Kind != kind {
		f.Blocks = append(f.Blocks, &block{Kind: kind})
	}
	f.Blocks[len(f.Blocks)-1].Text.WriteString(line + "\n")
	f.lines, f.size = f.lines+1, f.size+len(line)+1
}

// fileName reads "a/NAME b/NAME" by its halves, since a name may hold " b/" itself.
// A renamed file's halves differ, and a later line names it.
func fileName(names string) string {
	if name, ok := strings.CutPrefix(unquote(names[:len(names)/2]), "a/"); ok && unquote(names[len(names)/2+1:]) == "b/"+name {
		return name
	}
	return names
}

// unquote reads a name that git has quoted for the characters in it.
func unquote(name string) string {
	if plain, err := strconv.Unquote(name); err == nil && name[0] == '"' {
		return view.Reveal(plain)
	}
	return name
}
