package view

import (
	"fmt"
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/recoup/recoup/cmd/recoup/internal/patchfile"
)

// Table writes rows in columns. A row of headings comes first, unless it is nil.
// At a terminal the last column is folded to fit.
func (v *View) Table(indent string, headings []string, rows [][]string) {
	if headings != nil {
		rows = append([][]string{headings}, rows...)
	}
	for n, line := range align(rows) {
		style := plain
		if n == 0 && headings != nil {
			style = faint
		}
		last := strings.TrimRight(rows[n][len(rows[n])-1], " ")
		before := strings.TrimSuffix(line, last)
		if room := v.width() - lipgloss.Width(indent+before) - 1; room >= minColumn {
			last = Wrap(last, room)
		}
		v.verbatim(indent+style.Render(before), style, last)
	}
}

// minColumn is the narrowest column that is worth folding into.
const minColumn = 20

// align cleans the cells of some rows, and returns a line for each row.
func align(rows [][]string) (lines []string) {
	widths := map[int]int{}
	for _, row := range rows {
		for i := range row {
			row[i] = strings.ReplaceAll(Clean(row[i]), "\n", " ")
			widths[i] = max(widths[i], lipgloss.Width(row[i]))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(cell + strings.Repeat(" ", widths[i]-lipgloss.Width(cell)+2))
		}
		lines = append(lines, strings.TrimRight(line.String(), " "))
	}
	return lines
}

// Stat lists the files of a diff, each with the lines that it gains and loses.
func (v *View) Stat(files []patchfile.File) {
	var added, removed int
	for _, f := range files {
		added, removed = added+f.Added, removed+f.Removed
	}
	digits := max(len(fmt.Sprint(max(added, removed))), 2) + 1
	for _, f := range files {
		name := f.Path
		if f.OldPath != f.Path {
			name = f.OldPath + " => " + f.Path
		}
		counts := good.Render(fmt.Sprintf("%+*d", digits, f.Added)) + " " + bad.Render(fmt.Sprintf("%*s", digits, fmt.Sprint("-", f.Removed)))
		if f.IsBinary {
			counts = fmt.Sprintf("%*s", 2*digits+1, "binary")
		}
		v.verbatim(counts+"  ", plain, strings.ReplaceAll(Reveal(name), "\n", `\n`))
	}
	v.Printf("%s changed, +%d -%d", counted(len(files), "file"), added, removed)
}
