package monitor

import (
	"bytes"
	"fmt"
	"html/template"
	"net/url"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/util"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
)

var markdownRenderer = goldmark.New(
	// Alignment would be written as a style, which the page's policy forbids.
	goldmark.WithExtensions(extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignNone)), extension.Strikethrough, extension.Linkify),
	goldmark.WithRendererOptions(html.WithHardWraps(), renderer.WithNodeRenderers(util.Prioritized(safeNodes{}, 1))),
)

// markdown renders an agent's text. HTML in it stays text, an image becomes a link, and a link is only to http or https.
func markdown(text string) template.HTML {
	var out bytes.Buffer
	_ = markdownRenderer.Convert([]byte(view.Clean(text)), &out) // A buffer takes every write.
	// An entity may have stood for a control character.
	return template.HTML(view.Clean(strings.TrimSpace(out.String()))) //nolint:gosec // The renderers below escape all text.
}

// safeNodes takes the place of goldmark's renderers for whatever could load or run something.
type safeNodes struct{}

func (safeNodes) RegisterFuncs(r renderer.NodeRendererFuncRegisterer) {
	r.Register(ast.KindRawHTML, leaf(func(source []byte, node *ast.RawHTML) string {
		return template.HTMLEscapeString(string(node.Segments.Value(source)))
	}))
	r.Register(ast.KindHTMLBlock, leaf(func(source []byte, node *ast.HTMLBlock) string {
		text := string(node.Lines().Value(source))
		if node.HasClosure() {
			text += string(node.ClosureLine.Value(source))
		}
		return `<p class="verbatim">` + template.HTMLEscapeString(strings.TrimSpace(text)) + "</p>"
	}))
	r.Register(ast.KindFencedCodeBlock, leaf(func(source []byte, node *ast.FencedCodeBlock) string {
		return "<pre><code>" + highlight(string(node.Language(source)), string(node.Lines().Value(source))) + "</code></pre>"
	}))
	r.Register(ast.KindAutoLink, leaf(func(source []byte, node *ast.AutoLink) string {
		open, end := linkTags(string(node.URL(source)))
		return open + template.HTMLEscapeString(string(node.Label(source))) + end
	}))
	r.Register(ast.KindLink, link(func(node ast.Node) []byte { return node.(*ast.Link).Destination }))
	r.Register(ast.KindImage, link(func(node ast.Node) []byte { return node.(*ast.Image).Destination }))
}

func leaf[Node ast.Node](render func(source []byte, node Node) string) renderer.NodeRendererFunc {
	return func(w util.BufWriter, source []byte, node ast.Node, entering bool) (_ ast.WalkStatus, err error) {
		if entering {
			_, err = w.WriteString(render(source, node.(Node)))
		}
		return ast.WalkSkipChildren, err
	}
}

func link(destinationOf func(ast.Node) []byte) renderer.NodeRendererFunc {
	return func(w util.BufWriter, _ []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
		destination := string(destinationOf(node))
		tag, end := linkTags(destination)
		switch {
		case entering:
		case end == "":
			tag = " (" + template.HTMLEscapeString(destination) + ")"
		case !node.HasChildren():
			tag = template.HTMLEscapeString(destination) + end
		default:
			tag = end
		}
		_, err := w.WriteString(tag)
		return ast.WalkContinue, err
	}
}

// linkTags returns none for an address that may not be linked to.
func linkTags(address string) (open, end string) {
	if !isWebAddress(address) {
		return "", ""
	}
	return fmt.Sprintf(`<a href="%s" target="_blank" rel="noopener noreferrer">`, template.HTMLEscapeString(address)), "</a>"
}

func isWebAddress(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}
