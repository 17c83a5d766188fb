package agent

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/coder/acp-go-sdk"
)

const reply = `{"jsonrpc":"2.0","id":1,"result":{}}`

func chunk(text string) string {
	return `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"` + text + `"}}}}`
}

// routed is where an agent's output went.
type routed struct{ sdk, said, noise string }

func pumpAll(from io.Reader) (routed, error) {
	var sdk, said, noise strings.Builder
	err := wire{sdk: &sdk, noise: &noise, onUpdate: func(u acp.SessionUpdate) {
		if u.AgentMessageChunk != nil {
			said.WriteString(u.AgentMessageChunk.Content.Text.Text)
		}
	}}.pump(from)
	return routed{sdk.String(), said.String(), noise.String()}, err
}

func TestWireRoutes(t *testing.T) {
	const (
		request = `{"jsonrpc":"2.0","id":"a","method":"fs/read_text_file","params":{}}`
		cancel  = `{"jsonrpc":"2.0","method":"$/cancel_request","params":{"requestId":"a"}}`
	)
	for name, c := range map[string]struct {
		output string
		want   routed
	}{
		"a reply":                  {reply + "\n", routed{sdk: reply + "\n"}},
		"a request and its cancel": {request + "\n" + cancel + "\n", routed{sdk: request + "\n" + cancel + "\n"}},
		"updates, in order":        {chunk("a") + "\n" + reply + "\n" + chunk("b") + "\n", routed{sdk: reply + "\n", said: "ab"}},
		"CRLF and blank lines":     {"\r\n\n" + reply + "\r\n", routed{sdk: reply + "\n"}},
		"no last newline":          {reply, routed{sdk: reply + "\n"}},
		"a log line":               {"starting\n" + reply + "\n", routed{sdk: reply + "\n", noise: "starting\n"}},
		"a log line in JSON":       {`{"id":1,"level":"info"}` + "\n", routed{noise: `{"id":1,"level":"info"}` + "\n"}},
		"a banner with no newline": {"agent {v1} " + reply + "\n", routed{sdk: reply + "\n", noise: "agent {v1} \n"}},
		"a message cut short":      {reply[:20], routed{noise: reply[:20] + "\n"}},
		"an extension":             {`{"jsonrpc":"2.0","method":"_vendor/status","params":{}}` + "\n", routed{}},
		"an unknown update":        {strings.Replace(chunk("a"), "agent_message_chunk", "novelty", 1) + "\n" + chunk("b"), routed{said: "b"}},
	} {
		if got, err := pumpAll(iotest.OneByteReader(strings.NewReader(c.output))); err != nil || got != c.want {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, c.want)
		}
	}
}

func TestWireLimits(t *testing.T) {
	big := strings.Repeat("x", maxCallBytes)
	if got, err := pumpAll(strings.NewReader(chunk(big))); err != nil || got.said != big {
		t.Errorf("an update past the SDK's limit: %d bytes came through, %v", len(got.said), err)
	}
	for name, output := range map[string]string{
		"a reply":         `{"jsonrpc":"2.0","id":1,"result":"` + big + `"}`,
		"an endless line": strings.Repeat("x", maxUpdateBytes+1),
	} {
		if got, err := pumpAll(strings.NewReader(output)); !errors.Is(err, errTooLong) || got.sdk != "" {
			t.Errorf("%s: the SDK got %d bytes, and the error is %v", name, len(got.sdk), err)
		}
	}
}
