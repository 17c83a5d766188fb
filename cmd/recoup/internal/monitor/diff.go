package monitor

import (
	"bytes"
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/base/redact"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// Longer files start folded, so that the other files and the buttons stay within reach.
const (
	maxOpenFile = 300
	maxOpen     = 1000
)

// fileDiff is one file's part of a unified diff.
type fileDiff struct {
	Name string
	// Facts say what is special about it, such as "new" or "binary".
	Facts          []string
	Added, Removed int
	Lines          []line
	IsOpen         bool
	// Dropped counts the lines that there was no room for.
	Dropped int

	size  int
	isNew bool
}

// line is one line of a diff, with its sign.
type line struct {
	Kind lineKind
	// Number counts in the new file, or for a line that is removed in the old. It is 0 where that is not known.
	Number int
	Text   string
}

// lineKind is also a class in the style sheet.
type lineKind string

const (
	added     lineKind = "added"
	removed   lineKind = "removed"
	unchanged lineKind = "unchanged"
	remark    lineKind = "remark"
)

func kindOf(text string) lineKind {
	return cmp.Or(map[string]lineKind{"+": added, "-": removed, " ": unchanged}[text[:min(len(text), 1)]], remark)
}

var (
	// gap is where a proposal's diff has been cut. No line of a file can begin so.
	gap = regexp.MustCompile(`(?m)^\[\d+ bytes left out\]$`)
	// onlyNamed is how a host tells, before the first file, of one whose lines it does not give.
	onlyNamed = regexp.MustCompile(`^# ("(?:[^"\\]|\\.)*") (?:has changed, and )?is (.*)$`)
	hunkStart = regexp.MustCompile(`^@@ -(\d+)\S* \+(\d+)`)
)

// diffReader takes a diff in pieces. It counts all its lines, and keeps a file's for as long as
// fits says so of that file and of the size of all that is kept.
type diffReader struct {
	fits func(f *fileDiff, file, all int) bool

	files            []*fileDiff
	rest             []byte
	size             int
	inHunk, afterGap bool
	// oldLine and newLine are the numbers of the next lines.
	oldLine, newLine int
}

// proposedFiles keeps every line that a proposal has: a person must see all that they approve.
func proposedFiles(patch *commonv1.Patch) []*fileDiff {
	r := diffReader{fits: func(*fileDiff, int, int) bool { return true }}
	r.add(patch.GetDiff())
	files := r.end()
	for _, change := range patch.GetChanges() {
		for _, f := range files {
			// The host counts only for a diff that it has cut.
			if change.GetLinesAdded()+change.GetLinesRemoved() > 0 && f.Name == view.Reveal(string(change.GetPath())) {
				f.Added, f.Removed = int(change.GetLinesAdded()), int(change.GetLinesRemoved())
			}
		}
	}
	return files
}

func (r *diffReader) add(piece []byte) {
	end := bytes.LastIndexByte(piece, '\n') + 1
	if end > 0 {
		for text := range bytes.Lines(append(r.rest, piece[:end]...)) {
			r.read(strings.TrimSuffix(strings.TrimSuffix(string(text), "\n"), "\r"))
		}
		r.rest = nil
	}
	r.rest = append(r.rest, piece[end:]...)
}

func (r *diffReader) end() []*fileDiff {
	if len(r.rest) > 0 {
		r.add([]byte("\n"))
	}
	open := 0
	for _, f := range r.files {
		// A minified file has few lines, and fills as many screens.
		height := max(len(f.Lines), f.size/100)
		if f.IsOpen = f.Dropped == 0 && height <= maxOpenFile && open+height <= maxOpen; f.IsOpen {
			open += height
		}
	}
	return r.files
}

func (r *diffReader) begin(name string, facts ...string) {
	r.files = append(r.files, &fileDiff{Name: name, Facts: facts})
	r.inHunk, r.oldLine, r.newLine = false, 0, 0
}

func (r *diffReader) read(text string) {
	isFragment := r.afterGap
	r.afterGap = false
	switch names, isHeader := strings.CutPrefix(text, "diff --git "); {
	case isHeader:
		r.begin(fileName(view.Reveal(names)))
		return
	case r.inHunk && text != "" && text[0] != '[':
	case gap.MatchString(text):
		r.begin("After the gap") // What follows may be another file's.
		r.inHunk, r.afterGap = true, true
	case onlyNamed.MatchString(text):
		parts := onlyNamed.FindStringSubmatch(text)
		r.begin(unquote(parts[1]), parts[2])
		return
	case len(r.files) == 0:
		r.begin("Modes and directories")
	}
	f, shown := r.files[len(r.files)-1], line{Kind: remark, Text: text}
	switch {
	case isFragment: // The cut took its start, so a sign there is only text.
	case strings.HasPrefix(text, "@"):
		r.beginHunk(f, text)
	case r.inHunk:
		shown.Kind, shown.Number = kindOf(text), r.count(f, kindOf(text))
	case f.readHeader(text):
		return
	}
	if f.Dropped > 0 || !r.fits(f, f.size+len(text), r.size+len(text)) {
		f.Dropped++
		return
	}
	shown.Text = view.Reveal(text)
	f.Lines, f.size, r.size = append(f.Lines, shown), f.size+len(text)+1, r.size+len(text)+1
}

func (r *diffReader) beginHunk(f *fileDiff, text string) {
	if !r.inHunk && redact.IsSecretFile(f.Name) {
		f.Facts = append(f.Facts, "may hold secrets, so its values are hidden")
	}
	r.inHunk = true
	if numbers := hunkStart.FindStringSubmatch(text); numbers != nil {
		r.oldLine, _ = strconv.Atoi(numbers[1]) // They are digits.
		r.newLine, _ = strconv.Atoi(numbers[2])
	}
}

// count takes a line of a hunk, and returns its number.
func (r *diffReader) count(f *fileDiff, kind lineKind) (number int) {
	isNumbered := r.oldLine+r.newLine > 0
	switch kind {
	case added:
		f.Added, number = f.Added+1, r.newLine
	case removed:
		f.Removed, number = f.Removed+1, r.oldLine
	case unchanged:
		number = r.newLine
	case remark:
		return 0
	}
	if isNumbered && kind != added {
		r.oldLine++
	}
	if isNumbered && kind != removed {
		r.newLine++
	}
	return number
}

// readHeader takes a line from before a file's first hunk, and reports whether that need not be shown.
func (f *fileDiff) readHeader(text string) (isKnown bool) {
	begins := func(prefix string) bool { return strings.HasPrefix(text, prefix) }
	switch {
	case begins("new file mode "):
		f.Facts, f.isNew = append(f.Facts, "new"), true
		return text == "new file mode 100644"
	case begins("deleted file mode "):
		f.Facts = append(f.Facts, "deleted")
	case begins("Binary files "):
		f.Facts = append(f.Facts, "binary")
	case begins("rename from "):
		f.Facts = append(f.Facts, "renamed from "+unquote(strings.TrimPrefix(text, "rename from ")))
	case begins("rename to "):
		f.Name = unquote(strings.TrimPrefix(text, "rename to "))
	default:
		return begins("+") || begins("-") || begins("index ") || begins("similarity index ")
	}
	return true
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
		name = plain
	}
	return view.Reveal(name)
}
