package relay

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"slices"
	"sync"
)

// maxRemembered is far more than comes before a session.
const maxRemembered = 16 << 20

// editor is the client's side of the conversation.
type editor struct {
	// lines is closed when the editor's output ends.
	lines <-chan []byte

	mu      sync.Mutex
	said    []byte
	methods map[string]string
	// final is set once what has been said can no longer be said again.
	final bool
}

func newEditor(stdin io.Reader) *editor {
	lines := make(chan []byte)
	go func() {
		defer close(lines)
		for in := bufio.NewReader(stdin); ; {
			line, err := in.ReadBytes('\n')
			if lines <- line; err != nil {
				return
			}
		}
	}()
	return &editor{lines: lines, methods: map[string]string{}}
}

// feed writes all that the editor has said and says, until either side ends.
func (e *editor) feed(ctx context.Context, agent io.Writer) {
	e.mu.Lock()
	line := slices.Clone(e.said)
	e.mu.Unlock()
	for open := true; open; e.remember(line) {
		if _, err := agent.Write(line); err != nil {
			return
		}
		select {
		case line, open = <-e.lines:
		case <-ctx.Done():
			return
		}
	}
}

func (e *editor) remember(line []byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.final {
		return
	}
	m := parse(line)
	e.methods[string(m.ID)] = m.Method
	e.said = append(e.said, line...)
	// A prompt is never sent twice, and a reply means nothing to another process.
	e.final = m.Method == "session/prompt" || m.ID != nil && m.Method == "" || len(e.said) > maxRemembered
}

func (e *editor) methodOf(id json.RawMessage) string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.methods[string(id)]
}

func (e *editor) canRepeat() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return !e.final
}

func (e *editor) forget() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.said, e.final = nil, true
}
