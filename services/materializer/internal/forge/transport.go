package forge

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/recoup/recoup/internal/base/clip"
)

const (
	maxRemembered = 32 << 20
	maxAnswer     = 32 << 20
	maxRefusal    = 300

	usualPause   = time.Minute
	longestPause = 2 * time.Hour
)

// Memory has the forges' latest answers and limits, which all of a host's tasks share. The zero value is ready to use.
type Memory struct {
	mu      sync.Mutex
	answers map[answerKey]answer
	size    int
	limits  map[login]time.Time
}

// login stands for one token at one host.
type login [sha256.Size]byte

type answerKey struct {
	login login
	url   string
}

type answer struct {
	header http.Header
	body   []byte
}

func (m *Memory) recall(key answerKey) (known answer, limitedUntil time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.answers[key], m.limits[key.login]
}

func (m *Memory) remember(key answerKey, a answer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	// Starting afresh costs one round of calls, which is less than keeping an order of use.
	if m.answers == nil || m.size+len(a.body) > maxRemembered {
		m.answers, m.size = map[answerKey]answer{}, 0
	}
	m.size += len(a.body) - len(m.answers[key].body)
	m.answers[key] = a
}

func (m *Memory) limit(who login, until time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.limits == nil {
		m.limits = map[login]time.Time{}
	}
	m.limits[who] = until
}

// transport lies under both forges' libraries. It adds the token, asks with ETags, obeys
// rate limits, and turns every refusal into a typed error.
type transport struct {
	next          http.RoundTripper
	api           *url.URL
	authorization string
	memory        *Memory
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme != t.api.Scheme || req.URL.Host != t.api.Host {
		return t.next.RoundTrip(req) // A redirect has led elsewhere, and the token stays here.
	}
	key := answerKey{login: sha256.Sum256([]byte(t.api.Host + " " + t.authorization)), url: req.URL.String()}
	known, limitedUntil := t.memory.recall(key)
	if time.Now().Before(limitedUntil) {
		return nil, &LimitError{Until: limitedUntil}
	}
	req = req.Clone(req.Context())
	if t.authorization != "" {
		req.Header.Set("Authorization", t.authorization)
	}
	isRead := req.Method == http.MethodGet
	if isRead && known.header != nil {
		req.Header.Set("If-None-Match", known.header.Get("ETag"))
	}

	resp, err := t.next.RoundTrip(req)
	switch {
	case err != nil:
		return nil, err
	case resp.StatusCode >= http.StatusBadRequest:
		defer resp.Body.Close()
		return nil, t.refusal(key.login, resp)
	case resp.StatusCode == http.StatusNotModified && known.header != nil:
		resp.Body.Close()
		resp.StatusCode, resp.Header, resp.Body = http.StatusOK, known.header.Clone(), io.NopCloser(bytes.NewReader(known.body))
	case isRead && resp.StatusCode == http.StatusOK && resp.Header.Get("ETag") != "" && strings.Contains(resp.Header.Get("Content-Type"), "json"):
		defer resp.Body.Close()
		body, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswer))
		if err != nil {
			return nil, err
		}
		t.memory.remember(key, answer{header: resp.Header.Clone(), body: body})
		resp.Body = io.NopCloser(bytes.NewReader(body))
	}
	return resp, nil
}

func (t *transport) refusal(who login, resp *http.Response) error {
	message := messageOf(resp)
	isLimit := resp.Header.Get("Retry-After") != "" || resp.Header.Get("X-RateLimit-Remaining") == "0" || strings.Contains(message, "rate limit")
	switch status := resp.StatusCode; {
	case status == http.StatusTooManyRequests, status == http.StatusForbidden && isLimit:
		until := time.Now().Add(pauseOf(resp.Header))
		t.memory.limit(who, until)
		return &LimitError{Until: until}
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout:
		return fmt.Errorf("it answered %d", status)
	}
	return &RefusedError{Status: resp.StatusCode, Message: message}
}

func messageOf(resp *http.Response) string {
	var said struct {
		Message string
		Errors  []struct{ Message string }
	}
	// Ignore the error: the status then says all that is known.
	_ = json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&said)
	message := said.Message
	for _, detail := range said.Errors {
		message += ". " + detail.Message
	}
	if message = strings.Trim(message, ". \n"); message == "" {
		return http.StatusText(resp.StatusCode)
	}
	return clip.Head(message, maxRefusal)
}

// pauseOf follows GitHub's advice: Retry-After, else the reset of a limit that is used up, else a minute.
func pauseOf(header http.Header) time.Duration {
	pause := usualPause
	if seconds, err := strconv.ParseInt(header.Get("Retry-After"), 10, 32); err == nil {
		pause = time.Duration(seconds) * time.Second
	} else if reset, err := strconv.ParseInt(header.Get("X-RateLimit-Reset"), 10, 64); err == nil && header.Get("X-RateLimit-Remaining") == "0" {
		pause = time.Until(time.Unix(reset, 0))
	}
	return min(max(pause, time.Second), longestPause)
}
