// Package mdrender lays Markdown out for a terminal.
package mdrender

import (
	"fmt"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	gfm "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"
)

// minWidth is the least room that nesting leaves for text.
const minWidth = 20

var (
	parser = goldmark.New(goldmark.WithExtensions(extension.Table, extension.Strikethrough, extension.TaskList)).Parser()

	plain = lipgloss.NewStyle()
	faint = plain.Faint(true)
	code  = plain.Foreground(lipgloss.Cyan)
)

// Lines returns a text's lines, styled and wrapped to a width. The text must have no control characters.
// Its own line breaks stay, as in a chat, and code is never wrapped.
func Lines(markdown string, width int) []string {
	r := renderer{source: []byte(markdown)}
	return r.blocks(parser.Parse(text.NewReader(r.source)), width, true)
}

type renderer struct{ source []byte }

// blocks renders a node's children, with blank lines between them if they are loose.
func (r renderer) blocks(parent ast.Node, width int, isLoose bool) (lines []string) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		if len(lines) > 0 && isLoose {
			lines = append(lines, "")
		}
		lines = append(lines, r.block(node, max(width, minWidth))...)
	}
	return lines
}

func (r renderer) block(node ast.Node, width int) []string {
	switch node := node.(type) {
	case *ast.Heading:
		return wrap(r.inlines(node, plain.Bold(true)), width)
	case *ast.Paragraph, *ast.TextBlock:
		return wrap(r.inlines(node, plain), width)
	case *ast.FencedCodeBlock, *ast.CodeBlock:
		return indent("  ", "  ", r.verbatim(node, code))
	case *ast.Blockquote:
		bar := faint.Render("│ ")
		return indent(bar, bar, r.blocks(node, width-2, true))
	case *ast.List:
		return r.list(node, width)
	case *ast.ThematicBreak:
		return []string{faint.Render(strings.Repeat("─", min(width, 40)))}
	case *gfm.Table:
		return r.table(node, width)
	case *ast.HTMLBlock:
		lines := r.verbatim(node, plain)
		if node.HasClosure() {
			lines = append(lines, strings.TrimSuffix(string(node.ClosureLine.Value(r.source)), "\n"))
		}
		return lines
	}
	return r.verbatim(node, plain)
}

func (r renderer) verbatim(node ast.Node, style lipgloss.Style) (lines []string) {
	for line := range strings.Lines(string(node.Lines().Value(r.source))) {
		lines = append(lines, style.Render(strings.TrimSuffix(line, "\n")))
	}
	return lines
}

func (r renderer) list(list *ast.List, width int) (lines []string) {
	number := list.Start
	for item := list.FirstChild(); item != nil; item = item.NextSibling() {
		marker := "• "
		if list.IsOrdered() {
			marker = fmt.Sprint(number, ". ")
			number++
		}
		room := lipgloss.Width(marker)
		body := r.blocks(item, width-room, !list.IsTight)
		if len(body) == 0 {
			body = []string{""}
		}
		lines = append(lines, indent(marker, strings.Repeat(" ", room), body)...)
	}
	return lines
}

// table gives each cell a line of its own if the columns would not fit.
func (r renderer) table(table *gfm.Table, width int) (lines []string) {
	var rows [][]string
	widths := make([]int, len(table.Alignments))
	for row := table.FirstChild(); row != nil; row = row.NextSibling() {
		var cells []string
		for cell := row.FirstChild(); cell != nil && len(cells) < len(widths); cell = cell.NextSibling() {
			shown := r.inlines(cell, plain.Bold(len(rows) == 0))
			widths[len(cells)] = max(widths[len(cells)], lipgloss.Width(shown))
			cells = append(cells, shown)
		}
		rows = append(rows, cells)
	}
	total := 0
	for _, w := range widths {
		total += w + 2
	}
	if total-2 > width && len(rows) > 1 {
		for _, cells := range rows[1:] {
			var fields []string
			for i, cell := range cells {
				fields = append(fields, wrap(rows[0][i]+": "+cell, width-2)...)
			}
			lines = append(lines, indent("• ", "  ", fields)...)
		}
		return lines
	}
	for _, cells := range rows {
		var line strings.Builder
		for i, cell := range cells {
			line.WriteString(cell + strings.Repeat(" ", widths[i]-lipgloss.Width(cell)+2))
		}
		lines = append(lines, strings.TrimRight(line.String(), " "))
	}
	return lines
}

func wrap(styled string, width int) []string {
	return strings.Split(lipgloss.Wrap(styled, width, ""), "\n")
}

func indent(first, others string, lines []string) []string {
	for i := range lines {
		lines[i], first = first+lines[i], others
	}
	return lines
}
