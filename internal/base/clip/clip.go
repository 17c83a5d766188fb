// Package clip keeps text of any size within a bound.
package clip

import (
	"fmt"
	"slices"
	"strings"
	"sync"
)

const ellipsis = "…"

// Head returns valid UTF-8 of at most limit bytes from the start of s.
func Head(s string, limit int) string {
	s = strings.ToValidUTF8(s, "\uFFFD")
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit-len(ellipsis)], "") + ellipsis
}

// Tail returns the last limit bytes of b.
func Tail(b []byte, limit int) []byte {
	return b[max(0, len(b)-limit):]
}

// TailText returns valid UTF-8 of at most limit bytes from the end of s.
func TailText(s string, limit int) string {
	return strings.ToValidUTF8(s[max(0, len(s)-limit):], "")
}

// Buffer is a writer that keeps the start and the end of what it is given.
// It is safe for concurrent use.
type Buffer struct {
	headLimit, tailLimit int

	mu         sync.Mutex
	head, tail []byte
	total      int64
}

// NewBuffer returns a Buffer that keeps so many bytes from each end.
func NewBuffer(head, tail int) *Buffer {
	return &Buffer{headLimit: head, tailLimit: tail}
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.total += int64(len(p))
	n := min(len(p), b.headLimit-len(b.head))
	b.head = append(b.head, p[:n]...)
	b.tail = append(b.tail, Tail(p[n:], b.tailLimit)...)
	if len(b.tail) > 2*b.tailLimit {
		b.tail = append(b.tail[:0], Tail(b.tail, b.tailLimit)...)
	}
	return len(p), nil
}

// Bytes returns both ends, with a line between them if anything was left out.
func (b *Buffer) Bytes() []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	tail := Tail(b.tail, b.tailLimit)
	var gap []byte
	if omitted := b.total - int64(len(b.head)+len(tail)); omitted > 0 {
		gap = fmt.Appendf(nil, "\n[%d bytes left out]\n", omitted)
	}
	return slices.Concat(b.head, gap, tail)
}
