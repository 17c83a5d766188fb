package mdrender

import (
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/yuin/goldmark/ast"
	gfm "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/util"
)

// inlines renders the text within a block.
func (r renderer) inlines(parent ast.Node, style lipgloss.Style) string {
	var out strings.Builder
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		out.WriteString(r.inline(node, style))
	}
	return out.String()
}

func (r renderer) inline(node ast.Node, style lipgloss.Style) string {
	switch node := node.(type) {
	case *ast.Text:
		// Entities stay as they are written, since one could stand for a control character.
		value := node.Value(r.source)
		if !node.IsRaw() {
			value = util.UnescapePunctuations(value)
		}
		shown := style.Render(strings.ReplaceAll(string(value), "\n", " "))
		if node.SoftLineBreak() || node.HardLineBreak() {
			shown += "\n"
		}
		return shown
	case *ast.CodeSpan:
		return r.inlines(node, style.Inherit(code))
	case *ast.Emphasis:
		if node.Level > 1 {
			return r.inlines(node, style.Bold(true))
		}
		return r.inlines(node, style.Italic(true))
	case *gfm.Strikethrough:
		return "~~" + r.inlines(node, style) + "~~" // Without its marks, and with no colour, it would say the opposite.
	case *ast.Link:
		return r.inlines(node, style) + faint.Render(" ("+string(node.Destination)+")")
	case *ast.Image:
		return r.inlines(node, style) + faint.Render(" ("+string(node.Destination)+")")
	case *ast.AutoLink:
		return string(node.Label(r.source))
	case *ast.RawHTML:
		return string(node.Segments.Value(r.source))
	case *gfm.TaskCheckBox:
		if node.IsChecked {
			return "[x] "
		}
		return "[ ] "
	}
	return r.inlines(node, style)
}
