//go:build realagents && linux

package e2e

import (
	"flag"
	"fmt"
	"html"
	"os"
	"slices"
	"strings"
	"testing"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"

	"github.com/recoup/recoup/internal/testenv"
)

const pictureVariable = "E2E_PICTURE"

var picture = flag.String("picture", os.Getenv(pictureVariable), "draw the real Claude's run at a terminal into this SVG `file`")

const sums = `printf 'export const sum = (list) => list.reduce((a, b) => a + b);\n' >sum.mjs
	printf 'import { sum } from "./sum.mjs";\ntry { sum([]); console.log("2 passed"); }\ncatch (e) { console.log("FAIL sum([]): " + e.message); process.exit(1); }\n' >check.mjs
	echo '{"scripts": {"test": "node check.mjs", "lint": "node --check sum.mjs"}}' >package.json`

// TestRealClaudeAtATerminal also draws the README's picture:
//
//	go test -tags realagents -run TestRealClaudeAtATerminal ./e2e -picture "$PWD/docs/terminal.svg"
func TestRealClaudeAtATerminal(t *testing.T) {
	claude := realAgents[0]
	if !insideNamespace() {
		rerunInsideNamespace(t, append(claude.warmCache(t), pictureVariable+"="+*picture)...)
		return
	}
	raiseLoopback(t)
	u, model := newScreenUser(t, sums), newMockModel(t)
	u.env = claude.ownVariables(u.env).With(claude.env(model.url)...)
	model.play([]move{
		claude.run("npm run -s test"),
		{tool: "Read", input: object{"file_path": "sum.mjs"}},
		{tool: "Edit", input: object{"file_path": "sum.mjs", "old_string": "a + b)", "new_string": "a + b, 0)"}},
		claude.run("npm run lint"),
		claude.run("npm run lint --silent"),
		say("`reduce` had no **initial value**, so an empty list threw. It now starts from 0."),
	}, nil)
	args := []string{"run", "Make sum work on an empty list", "--gate", "npm run -s test"}
	run := u.atScreen(84, args...).shows(`and why:\n$`).types("a\n").ends(0)
	t.Log(run.text())
	wantParts(t, "the screen", run.text(), "✗ npm run -s test (exit 1)", "│ FAIL sum([])", "✓ Read", "✓ Edit sum.mjs (+1 -1)", "a + b, 0)",
		"asks to run: npm run lint", "`npm run lint *` is allowed", "✓ npm run lint --silent (exit 0)", "reduce had no initial value", "The gate passed")
	if *picture != "" {
		testenv.Must(0, os.WriteFile(*picture, []byte(run.svg(fmt.Sprintf("$ recoup run %q --gate %q", args[1], args[3]))), 0o644))(t)
	}

	// A plan is shown whole before it is asked about, and the reason for a refusal reaches the model.
	model.play([]move{
		{tool: "EnterPlanMode", input: object{}},
		{tool: "ExitPlanMode", input: object{"plan": "# Plan\n\n1. Add a mean\n2. Test it"}},
		claude.run("touch mean.mjs; mkdir out"),
		say("I will use printf."), // The request that the refusal interrupts may or may not take this one.
		say("I will use printf."),
	}, nil)
	next := u.atScreen(84, "task", "prompt", u.tasks()[0].GetId(), "Add a mean")
	next.shows(`(?s)1\. Add a mean\n.*2\. Test it\n.*asks to act on its plan.*and why:\n$`).types("y\n")
	next.shows(`(?s)asks to run: touch mean.*and why:\n$`).types("no, use printf instead\n").ends(0).shows("I will use printf")
	t.Log(next.text())
	if !strings.Contains(model.lastRequest().body, "use printf instead") {
		t.Error("the model was not told the reason")
	}
}

var svgColours = map[ansi.BasicColor]string{ansi.Red: "#ff7b72", ansi.Green: "#7ee787", ansi.Yellow: "#e3b341", ansi.Cyan: "#79c0ff"}

// svg draws the screen below the command that was typed.
func (s *screen) svg(command string) string {
	const cellWidth, lineHeight, margin = 8.4, 19, 16
	rows := strings.Count(s.text(), "\n")
	var b strings.Builder
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%d" font-family="ui-monospace, Menlo, Consolas, monospace" font-size="14" fill="#e6edf3" xml:space="preserve">`+"\n",
		float64(s.emulator.Width())*cellWidth+2*margin, (rows+1)*lineHeight+2*margin)
	fmt.Fprintf(&b, "<rect width=\"100%%\" height=\"100%%\" rx=\"8\" fill=\"#0d1117\"/>\n<text x=\"%d\" y=\"%d\">%s</text>\n", margin, margin+14, html.EscapeString(command))
	for y := range rows {
		var spans []string
		for x := 0; x < s.emulator.Width(); {
			style, text := s.emulator.CellAt(x, y).Style, ""
			for ; x < s.emulator.Width() && s.emulator.CellAt(x, y).Style.Equal(&style); x++ {
				text += s.emulator.CellAt(x, y).Content
			}
			if x == s.emulator.Width() {
				text = strings.TrimRight(text, " ")
			}
			spans = append(spans, fmt.Sprintf("<tspan%s>%s</tspan>", svgStyle(style), html.EscapeString(text)))
		}
		spans = slices.DeleteFunc(spans, func(span string) bool { return span == "<tspan></tspan>" })
		fmt.Fprintf(&b, "<text x=\"%d\" y=\"%d\">%s</text>\n", margin, margin+14+(y+1)*lineHeight, strings.Join(spans, ""))
	}
	return b.String() + "</svg>\n"
}

func svgStyle(style uv.Style) (attributes string) {
	if colour, isBasic := style.Fg.(ansi.BasicColor); isBasic {
		attributes = fmt.Sprintf(` fill=%q`, svgColours[colour])
	}
	if style.Attrs&uv.AttrBold != 0 {
		attributes += ` font-weight="bold"`
	}
	if style.Attrs&uv.AttrFaint != 0 {
		attributes += ` fill-opacity="0.6"`
	}
	return attributes
}
