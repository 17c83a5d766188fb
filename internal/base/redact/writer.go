package redact

import (
	"bytes"
	"io"
	"regexp"
	"slices"
)

// maxHeld bounds what a Writer holds back. An 8,192-bit RSA key is 6.4 KB.
const maxHeld = 16 << 10

// Writer redacts a stream, also where a secret is split between writes. It
// holds back the end of what it has until that can no longer begin a secret.
type Writer struct {
	r    *Redactor
	out  io.Writer
	held []byte
}

// NewWriter returns a Writer onto out. Flush it when the stream ends.
func (r *Redactor) NewWriter(out io.Writer) *Writer { return &Writer{r: r, out: out} }

func (w *Writer) Write(p []byte) (int, error) {
	w.held = append(w.held, p...)
	return len(p), w.release(w.settled())
}

// Flush writes what is held back.
func (w *Writer) Flush() error { return w.release(len(w.held)) }

func (w *Writer) release(n int) error {
	if n == 0 {
		return nil
	}
	secrets, wholes := w.r.find(w.held)
	// A secret that is parted from its label would not be found again.
	for _, whole := range slices.Backward(wholes) {
		if n <= whole.start || whole.end <= n {
			continue
		}
		if n = wordStart(w.held, whole.start); len(w.held)-n > 2*maxHeld {
			n = whole.end // It never ends; what has come is masked, and memory stays bounded.
			break
		}
	}
	out := mask(w.held[:n], slices.DeleteFunc(secrets, func(s span) bool { return s.end > n }))
	w.held = append(w.held[:0], w.held[n:]...)
	if len(out) == 0 {
		return nil
	}
	_, err := w.out.Write(out)
	return err
}

// openers are the starts of patterns that go on past a space.
var openers = regexp.MustCompile(`(?:-----BEGIN [A-Z0-9 ]*-{0,5}|` + awsLabel + `["']?[ \t=:"']*[A-Za-z0-9/+]*)$`)

// settled returns how much of held no later write can make part of a secret.
func (w *Writer) settled() int {
	floor := max(0, len(w.held)-maxHeld)
	window := w.held[floor:]

	n := len(window)
	near := max(0, n-128)
	if loc := openers.FindIndex(window[near:]); loc != nil {
		n = near + loc[0]
	}
	if bytes.Contains(window, []byte("PRIVATE KEY")) {
		for _, begin := range pemBeginRE.FindAllIndex(window, -1) {
			if !pemEndRE.Match(window[begin[1]:]) {
				n = min(n, begin[0])
			}
		}
	}
	for _, value := range w.r.known() {
		for i := max(0, len(window)-len(value)+1); i < n; i++ {
			if bytes.HasPrefix(value, window[i:]) {
				n = i
			}
		}
	}
	// A password in a URL may have any letters.
	lastWord := bytes.LastIndexAny(window, " \t\n\f\r") + 1
	if i := bytes.Index(window[lastWord:], []byte("://")); i >= 0 {
		n = min(n, lastWord+i)
	}
	return floor + wordStart(window, n)
}

// wordStart goes back from i over what a token is made of: printable ASCII, perhaps after an escape.
func wordStart(b []byte, i int) int {
	for i > 0 && (b[i-1] > ' ' && b[i-1] < 0x7f || b[i-1] == 0x1b) {
		i--
	}
	return i
}
