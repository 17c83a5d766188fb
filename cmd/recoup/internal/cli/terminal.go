package cli

import (
	"io"
	"os"
	"runtime"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/recoup/recoup/cmd/recoup/internal/follow"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// findPerson returns whoever can both see a question and answer it, or nil.
func (a *app) findPerson() follow.Person {
	if person := a.findTypist(); person != nil {
		return person
	}
	return nil
}

func (a *app) findTypist() *typist {
	if a.typist != nil {
		return a.typist
	}
	in := os.Stdin
	if a.stdinUsed {
		name := "/dev/tty"
		if runtime.GOOS == "windows" {
			name = "CONIN$"
		}
		// Windows discards a console's input only for a handle that may write.
		var err error
		if in, err = os.OpenFile(name, os.O_RDWR, 0); err != nil {
			return nil
		}
	}
	if !isTerminal(in) || !isTerminal(os.Stderr) {
		return nil
	}
	a.typist = &typist{terminal: in, view: a.progress}
	return a.typist
}

// readPrompt returns the argument, or standard input if there is none or it is "-".
func (a *app) readPrompt(args []string) (string, error) {
	const maxPrompt = 1 << 20
	var prompt string
	switch {
	case len(args) > 0 && args[0] != "-":
		prompt = args[0]
	case len(args) == 0 && isTerminal(os.Stdin):
		return "", usage("give a prompt, as an argument or on standard input")
	default:
		a.stdinUsed = true
		// A byte-order mark says how to read the bytes, and is no part of the text.
		text, err := io.ReadAll(transform.NewReader(io.LimitReader(os.Stdin, 4*maxPrompt), unicode.BOMOverride(transform.Nop)))
		if err != nil {
			return "", err
		}
		prompt = string(text)
	}
	switch {
	case len(prompt) > maxPrompt:
		return "", usage("the prompt is over 1 MiB; put the bulk in a file, and ask the agent to read it")
	case !utf8.ValidString(prompt):
		return "", usage("the prompt is not UTF-8 text; save it as UTF-8")
	case strings.TrimSpace(prompt) == "":
		return "", usage("the prompt is empty; give one as an argument or on standard input")
	}
	return prompt, nil
}
