// Package lineedit reads prompts at a terminal, with editing, history and pasting.
package lineedit

import (
	"context"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

const (
	prompt     = "> "
	nextPrompt = "  "
)

// Editor keeps its history from one prompt to the next.
type Editor struct {
	terminal *os.File
	keys     *keys
	line     *term.Terminal
}

// New returns an editor that reads what is typed at a terminal from keyboard, and draws on screen.
func New(terminal *os.File, keyboard io.Reader, screen io.Writer) *Editor {
	k := &keys{from: keyboard}
	return &Editor{terminal: terminal, keys: k, line: term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{k, screen}, prompt)}
}

// Remember puts a prompt that was given elsewhere in the history.
func (e *Editor) Remember(text string) { e.line.History.Add(e.keys.asOneLine(text)) }

// Read returns the next prompt that is not blank. Ctrl-D gives io.EOF.
func (e *Editor) Read(ctx context.Context) (string, error) {
	fd := int(e.terminal.Fd())
	before, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	defer term.Restore(fd, before) //nolint:errcheck // It fails only if the terminal has gone.
	if width, height, err := term.GetSize(fd); err == nil && width > 0 {
		_ = e.line.SetSize(width, height) // It fails only if the screen has gone, as the read then does.
	}
	e.line.SetBracketedPasteMode(true)
	defer e.line.SetBracketedPasteMode(false)

	type result struct {
		text string
		err  error
	}
	done := make(chan result, 1)
	go func() {
		text, err := e.readLines()
		done <- result{text, err}
	}()
	select {
	case r := <-done:
		return r.text, r.err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// readLines goes on after a line that ends in a backslash.
func (e *Editor) readLines() (string, error) {
	defer e.line.SetPrompt(prompt)
	var lines []string
	for {
		line, err := e.line.ReadLine()
		if err != nil {
			return "", err
		}
		if e.keys.takeAbandoned() {
			lines = nil
			e.line.SetPrompt(prompt)
			continue
		}
		start, goesOn := strings.CutSuffix(line, `\`)
		lines = append(lines, start)
		switch text := strings.Join(lines, "\n"); {
		case goesOn:
			e.line.SetPrompt(nextPrompt)
		case strings.TrimSpace(text) != "":
			return e.keys.expand(text), nil
		default:
			lines = nil
			e.line.SetPrompt(prompt)
		}
	}
}
