package llm

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recoup/recoup/internal/testenv"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// scriptedProvider answers each request with its next reply: "STATUS [RETRY-AFTER]", or "drop".
type scriptedProvider struct {
	replies []string
	began   time.Time
	asked   []time.Duration
}

func (s *scriptedProvider) RoundTrip(*http.Request) (*http.Response, error) {
	code, retryAfter, _ := strings.Cut(s.replies[len(s.asked)], " ")
	s.asked = append(s.asked, time.Since(s.began))
	status, err := strconv.Atoi(code)
	if err != nil {
		return nil, io.ErrUnexpectedEOF
	}
	w := httptest.NewRecorder()
	w.Header().Set("Retry-After", retryAfter)
	w.WriteHeader(status)
	_, err = w.WriteString(`{"choices": [{"message": {"content": "answer"}}]}`)
	return w.Result(), err
}

func TestWhenARequestIsSentAgain(t *testing.T) {
	const ms = time.Millisecond
	for _, test := range []struct {
		replies  []string
		askedAt  []time.Duration
		answered bool
	}{
		{[]string{"drop", "503", "200"}, []time.Duration{0, 500 * ms, 1500 * ms}, true},
		{[]string{"429 7", "200"}, []time.Duration{0, 7000 * ms}, true},
		{[]string{"503", "503", "drop", "200"}, []time.Duration{0, 500 * ms, 1500 * ms}, false},
		{[]string{"429 61", "200"}, []time.Duration{0}, false},
		{[]string{"401", "200"}, []time.Duration{0}, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			server := &scriptedProvider{replies: test.replies, began: time.Now()}
			p := testenv.Must(newProvider(&commonv1.Model{BaseUrl: "http://model.test"}, nil))(t)
			p.client = &http.Client{Transport: server}
			_, err := p.complete(t.Context(), nil, false)
			if (err == nil) != test.answered || !slices.Equal(server.asked, test.askedAt) {
				t.Errorf("with %q it asked at %v, and gave %v", test.replies, server.asked, err)
			}
		})
	}
}
