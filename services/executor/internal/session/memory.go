package session

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/base/atomicfile"
	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/model/agents"
	"github.com/recoup/recoup/services/executor/internal/layout"
)

const (
	formatVersion = 1
	// maxHistory bounds what a new session is told of the old one.
	maxHistory = 256 << 10
	maxRemark  = 64 << 10
	// These two bound it after a full context: leastRemark for each remark if
	// even a new session was too full, and shortHistory for the latest remarks.
	leastRemark  = 4 << 10
	shortHistory = 16 << 10
)

// memory is what outlives a session's agent.
type memory struct {
	// AgentSession is the agent's own id for the conversation. It is recorded
	// with the first prompt: agents cannot load a conversation that has none.
	AgentSession string `json:"agent_session,omitempty"`
	Directory    string `json:"directory,omitempty"`
	// Program tells which agent has that conversation.
	Program string `json:"program,omitempty"`
	// Cost is what the agent has said of it so far, in dollars.
	Cost float64 `json:"cost,omitempty"`
	// Refused is its latest prompt, if a limit refused that.
	Refused *refusedPrompt `json:"refused,omitempty"`
	// IsTight means that even a new conversation was too full, so a recap must be short.
	IsTight bool `json:"is_tight,omitempty"`
	// Abandoned is set from when Recoup gives up the agent's conversation until the next prompt.
	Abandoned bool `json:"abandoned,omitempty"`
	// LastPromptOwner is the owner of the operation that sent the latest prompt. A caller
	// that lost this host as it asked for a turn learns from it whether the prompt arrived.
	LastPromptOwner string `json:"last_prompt_owner,omitempty"`
	// Layout is the workspace as the agent last knew it.
	Layout string `json:"layout,omitempty"`
	// History is redacted, for an agent that cannot load the conversation.
	History []remark `json:"history,omitempty"`
	// Granted are digests of the requests that a person allowed for good before there were rules. None is added.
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

// add keeps the first remark, which sets the task, and the latest ones. The agent's old ones go before the user's.
func (m *memory) add(from speaker, text string) {
	if text == agents.GoOn || text == "" {
		return
	}
	m.History = append(m.History, remark{from, clip.Head(text, maxRemark)})
	size := 0
	for _, r := range m.History {
		size += len(r.Text)
	}
	for size > maxHistory {
		oldest := 1 + max(0, slices.IndexFunc(m.History[1:len(m.History)-1], func(r remark) bool { return r.From == fromAgent }))
		size -= len(m.History[oldest].Text)
		m.History = slices.Delete(m.History, oldest, oldest+1)
	}
}

// abandonSession has the next prompt go to a new conversation, after a recap.
func (m *memory) abandonSession() {
	m.AgentSession = ""
	m.Abandoned = true
}

// startOver abandons a conversation that has filled the context, and shortens the history so
// that its recap does not fill the next. It keeps the first prompt and the latest, each within
// promptLimit, the prompts between them as far as they fit, and the end of the agent's replies.
func (m *memory) startOver(promptLimit int) {
	m.abandonSession()
	m.IsTight = promptLimit <= leastRemark
	var kept []remark
	roomForReplies := min(promptLimit, shortHistory)
	roomForPrompts := roomForReplies
	hasLatestPrompt := false
	for i, r := range slices.Backward(m.History) {
		switch {
		case i == 0, r.From == fromUser && !hasLatestPrompt:
			hasLatestPrompt = true
			r.Text = bothEnds(r.Text, promptLimit)
		case r.From == fromUser && roomForPrompts > 0:
			r.Text = bothEnds(r.Text, leastRemark)
			roomForPrompts -= len(r.Text)
		case r.From == fromUser, roomForReplies == 0:
			continue
		case len(r.Text) <= roomForReplies:
			roomForReplies -= len(r.Text)
		default:
			r.Text = "[...] " + clip.TailText(r.Text, roomForReplies)
			roomForReplies = 0
		}
		kept = append(kept, r)
	}
	slices.Reverse(kept)
	m.History = kept
}

// bothEnds shortens a text to about limit bytes, and marks where.
func bothEnds(text string, limit int) string {
	ends := clip.NewBuffer(limit/2, limit/2)
	_, _ = ends.Write([]byte(text)) // It never fails.
	return strings.ToValidUTF8(string(ends.Bytes()), "")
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

// recap returns the text that goes before a prompt to an agent that has forgotten. diff may be empty.
func (m *memory) recap(diff string) string {
	if len(m.History) == 0 {
		return ""
	}
	var b strings.Builder
	b.WriteString("This session continues an earlier one, whose changes are in the files already. ")
	if diff != "" {
		b.WriteString("They are:\n\n<changes_so_far>\n" + diff + "</changes_so_far>\n\n")
	}
	b.WriteString("For context only, it went:\n\n<earlier_conversation>\n")
	for _, r := range m.History {
		b.WriteString(string(r.From) + ": " + r.Text + "\n\n")
	}
	b.WriteString("</earlier_conversation>\n\nThe user's next message follows.\n\n")
	return b.String()
}
