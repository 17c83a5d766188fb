package session

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"

	"github.com/coder/acp-go-sdk"

	"github.com/recoup/recoup/internal/model/agents"
)

// When a limit refuses a prompt, some agents keep it in their conversation and others drop it. Sent
// again, the first kind would have it twice. Only asked to go on, the second would never do the task.
// What an agent replays as it loads the conversation tells which kind it is.

// refusedPrompt stands for the prompt, which is not redacted and so is not stored.
type refusedPrompt struct {
	Bytes  int    `json:"bytes"`
	Digest string `json:"digest"`
	// HadRecap means that the conversation began with it.
	HadRecap bool `json:"had_recap,omitempty"`
}

func digestOf(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

func newRefusedPrompt(text string, hadRecap bool) *refusedPrompt {
	return &refusedPrompt{Bytes: len(text), Digest: digestOf(text), HadRecap: hadRecap}
}

// isKept reports whether the prompt is in an agent's conversation, given the user's messages
// that it has replayed. Any after it are Recoup's own, and ask it to go on.
func (r *refusedPrompt) isKept(replayed string) bool {
	for strings.HasSuffix(replayed, agents.GoOn) && r.Digest != digestOf(agents.GoOn) {
		replayed = strings.TrimSuffix(replayed, agents.GoOn)
	}
	return len(replayed) >= r.Bytes && digestOf(replayed[len(replayed)-r.Bytes:]) == r.Digest
}

// without returns a text with a request to go on in the prompt's place, if it begins with the prompt.
func (r *refusedPrompt) without(text string) string {
	if len(text) < r.Bytes || digestOf(text[:r.Bytes]) != r.Digest {
		return text
	}
	return agents.GoOn + text[r.Bytes:]
}

// replay keeps the end of what the user has said, as an agent replays it.
type replay struct {
	mu   sync.Mutex
	said []byte
}

// maxReplay is above the longest prompt.
const maxReplay = 2 << 20

func (r *replay) observe(u acp.SessionUpdate) {
	if u.UserMessageChunk == nil || u.UserMessageChunk.Content.Text == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.said = append(r.said, u.UserMessageChunk.Content.Text.Text...)
	r.said = r.said[max(0, len(r.said)-maxReplay):]
}

// take returns what has been replayed since it was last called.
func (r *replay) take() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	said := string(r.said)
	r.said = nil
	return said
}
