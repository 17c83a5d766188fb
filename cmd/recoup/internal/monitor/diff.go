package monitor

import (
	"strings"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
)

// fileDiff is one file's part of a unified diff.
type fileDiff struct {
	Name           string
	Added, Removed int
	Lines          []diffLine
}

type diffLine struct {
	Kind lineKind
	Text string
}

// lineKind is also a class in the style sheet.
type lineKind string

const (
	added     lineKind = "added"
	removed   lineKind = "removed"
	unchanged lineKind = "unchanged"
	remark    lineKind = "remark"
)

// splitDiff drops only the headers that repeat a file's name: a person must see all that they approve.
func splitDiff(diff []byte) (files []*fileDiff) {
	inHunk := false
	for line := range strings.Lines(view.Reveal(string(diff))) {
		line = strings.TrimSuffix(line, "\n")
		if names, ok := strings.CutPrefix(line, "diff --git "); ok || len(files) == 0 {
			if files, inHunk = append(files, &fileDiff{Name: fileName(names)}), false; ok {
				continue
			}
		}
		f, kind := files[len(files)-1], remark
		switch first := line[:min(len(line), 1)]; {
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
		f.Lines = append(f.Lines, diffLine{kind, line})
	}
	return files
}

// fileName reads "a/NAME b/NAME", in which a name may have spaces. Any other form stays as it is.
func fileName(names string) string {
	if name := names[min(2, len(names)/2) : len(names)/2]; names == "a/"+name+" b/"+name {
		return name
	}
	return names
}
