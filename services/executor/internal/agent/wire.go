package agent

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/coder/acp-go-sdk"
)

const (
	// maxCallBytes is the SDK's own limit on a line, past which it disconnects.
	maxCallBytes = 10 << 20
	// Updates do not pass through the SDK, and may hold whole files or images.
	maxUpdateBytes = 64 << 20
)

var errTooLong = errors.New("it sent a message past the limit of 10 MiB, or 64 MiB for an update")

// wire stands between an agent's output and the SDK. It hands updates to the
// client itself, one by one, because the SDK queues them and disconnects when
// 1,024 are waiting; here a slow client just slows the agent down.
type wire struct {
	onUpdate func(acp.SessionUpdate)
	// noise gets what is not JSON-RPC, which often says why an agent failed.
	noise io.Writer
	sdk   io.Writer
}

// pump runs until the agent's output ends, and returns why if that was not EOF.
func (w wire) pump(from io.Reader) error {
	lines := bufio.NewScanner(from)
	lines.Buffer(nil, maxUpdateBytes)
	for lines.Scan() {
		if err := w.route(lines.Bytes()); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errTooLong
	}
	return lines.Err()
}

type message struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Method  string          `json:"method"`
	Params  json.RawMessage `json:"params"`
}

func (w wire) route(line []byte) error {
	start, m := findMessage(line)
	if start > 0 {
		if _, err := w.noise.Write(append(line[:start:start], '\n')); err != nil {
			return err
		}
	}
	switch line = line[start:]; {
	case len(line) == 0:
	case m.ID != nil || m.Method == acp.ProtocolMethodCancelRequest:
		if len(line) >= maxCallBytes-1 {
			return errTooLong
		}
		_, err := w.sdk.Write(append(slices.Clip(line), '\n'))
		return err
	case m.Method == acp.ClientMethodSessionUpdate:
		// A kind of update that the SDK does not know is one we have no use for.
		var n acp.SessionNotification
		if json.Unmarshal(m.Params, &n) == nil {
			w.onUpdate(n.Update)
		}
	}
	return nil
}

// findMessage returns where a line's message starts, or the line's length. A
// banner that lacks its newline comes before the message, on the same line.
func findMessage(line []byte) (int, message) {
	const maxTries = 16
	for start, tries := 0, 0; tries < maxTries; start, tries = start+1, tries+1 {
		i := bytes.IndexByte(line[start:], '{')
		if i < 0 {
			break
		}
		start += i
		var m message
		if json.Unmarshal(line[start:], &m) == nil && m.JSONRPC != "" {
			return start, m
		}
	}
	return len(line), message{}
}
