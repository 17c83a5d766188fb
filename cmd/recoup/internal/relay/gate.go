package relay

import (
	"io"
	"sync"

	"github.com/recoup/recoup/internal/base/clip"
)

// gate holds an agent's stderr back until it has answered, so that a start that
// heals shows no failure.
type gate struct {
	kept *clip.Buffer

	mu     sync.Mutex
	to     io.Writer
	isOpen bool
}

func newGate(to io.Writer) *gate { return &gate{kept: clip.NewBuffer(16<<10, 48<<10), to: to} }

// Write never fails: an editor that has closed its log still wants its agent.
func (g *gate) Write(p []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.isOpen {
		_, _ = g.to.Write(p)
	}
	return g.kept.Write(p)
}

func (g *gate) open() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.isOpen {
		g.isOpen = true
		_, _ = g.to.Write(g.kept.Bytes())
	}
}

// unseen returns what is still held back.
func (g *gate) unseen() []byte {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.isOpen {
		return nil
	}
	return g.kept.Bytes()
}
