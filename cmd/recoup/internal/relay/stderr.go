package relay

import (
	"io"
	"sync"

	"github.com/recoup/recoup/internal/base/clip"
)

// heldStderr holds an agent's stderr back until it has answered, so that a start that
// heals shows no failure.
type heldStderr struct {
	kept *clip.Buffer

	mu       sync.Mutex
	to       io.Writer
	released bool
}

func newHeldStderr(to io.Writer) *heldStderr {
	return &heldStderr{kept: clip.NewBuffer(16<<10, 48<<10), to: to}
}

// Write never fails: an editor that has closed its log still wants its agent.
func (h *heldStderr) Write(p []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.released {
		_, _ = h.to.Write(p)
	}
	return h.kept.Write(p)
}

func (h *heldStderr) release() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.released {
		h.released = true
		_, _ = h.to.Write(h.kept.Bytes())
	}
}

// unseen returns what is still held back.
func (h *heldStderr) unseen() []byte {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.released {
		return nil
	}
	return h.kept.Bytes()
}
