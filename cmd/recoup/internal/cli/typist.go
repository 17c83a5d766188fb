package cli

import (
	"os"
	"strings"
	"sync"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
)

// typist is a person at a terminal. It reads the terminal only for a question, so
// that a command in the background is not stopped for reading it.
type typist struct {
	terminal *os.File
	view     *view.View

	mu sync.Mutex
	// answer belongs to the latest question. It is nil unless a read is under way.
	answer chan string
	// typed is the part of a line that has been read.
	typed strings.Builder
	// diverted gets what a read for a question that was withdrawn comes back with.
	diverted chan<- []byte
}

// Ask implements follow.Person.
func (t *typist) Ask(question string) <-chan string {
	t.mu.Lock()
	defer t.mu.Unlock()
	answer := make(chan string, 1)
	// This comes before the question is shown, so that a quick answer is not dropped too.
	t.typed.Reset()
	if err := discardInput(t.terminal); err != nil {
		close(answer) // The terminal has gone, and its person with it.
		return answer
	}
	t.view.Ask(question)

	// A read cannot be cancelled, so one for a question that was withdrawn serves this one.
	if t.answer == nil {
		go t.readLine()
	}
	t.answer = answer
	return answer
}

// Read is for a line editor, between questions.
func (t *typist) Read(p []byte) (int, error) {
	diverted := make(chan []byte, 1)
	t.mu.Lock()
	isReading := t.answer != nil
	if isReading {
		t.diverted = diverted
	}
	t.mu.Unlock()
	if !isReading {
		return t.terminal.Read(p)
	}
	return copy(p, <-diverted), nil
}

func (t *typist) readLine() {
	chunk := make([]byte, 4096)
	for {
		n, err := t.terminal.Read(chunk)
		if t.receive(chunk[:n], err) {
			return
		}
	}
}

// receive takes the result of one read, and reports whether that settled the question.
func (t *typist) receive(chunk []byte, err error) (settled bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.typed.Write(chunk)
	line, _, isWhole := strings.Cut(t.typed.String(), "\n")
	switch {
	case t.diverted != nil:
		t.diverted <- chunk
		t.diverted = nil
	case isWhole:
		t.answer <- line
	case err != nil:
		close(t.answer)
	default:
		return false
	}
	t.answer = nil
	return true
}
