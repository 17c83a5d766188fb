package session

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/recoup/recoup/internal/atomicfile"
	"github.com/recoup/recoup/internal/clip"
	"github.com/recoup/recoup/services/executor/internal/layout"
)

const (
	formatVersion = 1
	// maxHistory bounds what a new session is told of the old one.
	maxHistory = 256 << 10
	maxRemark  = 64 << 10
)

// memory is what outlives a session's agent.
type memory struct {
	// AgentSession is the agent's own id for the conversation. It is recorded
	// with the first prompt: agents cannot load a conversation that has none.
	AgentSession string `json:"agent_session,omitempty"`
	Directory    string `json:"directory,omitempty"`
	// Layout is the workspace as the agent last knew it.
	Layout string `json:"layout,omitempty"`
	// History is redacted, for an agent that cannot load the conversation.
	History []remark `json:"history,omitempty"`
	// Granted are digests of the requests that a person has allowed for good.
	Granted []string `json:"granted,omitempty"`
}

type speaker string

const (
	fromUser  speaker = "User"
	fromAgent speaker = "You"
)

type remark struct {
	From speaker `json:"from"`
	Text string  `json:"text"`
}

func loadMemory(path string) (memory, error) {
	m, err := atomicfile.Load[memory](path, formatVersion)
	if errors.Is(err, fs.ErrNotExist) {
		return memory{}, nil
	}
	return m, err
}

func (m *memory) save(path string) error { return atomicfile.Save(path, formatVersion, m) }

// add keeps the first remark, which sets the task, and the latest ones.
func (m *memory) add(from speaker, text string) {
	m.History = append(m.History, remark{from, clip.Head(text, maxRemark)})
	size := 0
	for _, r := range m.History {
		size += len(r.Text)
	}
	for size > maxHistory {
		size -= len(m.History[1].Text)
		m.History = append(m.History[:1], m.History[2:]...)
	}
}

// notice returns the text that goes before a prompt if the workspace has changed since the last.
func (m *memory) notice(l layout.Layout) string {
	lines := []string{"You work in " + l.Directory + ". The sources are:"}
	for _, source := range l.Sources {
		lines = append(lines, "- "+source.Entry)
	}
	now, known := strings.Join(lines, "\n"), m.Layout
	if m.Layout = now; known == "" || known == now {
		return ""
	}
	return "The workspace has changed. " + now + "\n\n"
}

// recap returns the text that goes before a prompt to an agent that has forgotten.
func (m *memory) recap() string {
	if len(m.History) == 0 {
		return ""
	}
	var b strings.Builder
	b.WriteString("This session continues an earlier one, whose changes are in the files already. For context only, it went:\n\n<earlier_conversation>\n")
	for _, r := range m.History {
		b.WriteString(string(r.From) + ": " + r.Text + "\n\n")
	}
	b.WriteString("</earlier_conversation>\n\nThe user's next message follows.\n\n")
	return b.String()
}
