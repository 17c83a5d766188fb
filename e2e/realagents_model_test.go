//go:build realagents && linux

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"
)

type object = map[string]any

// A move is one reply of the model: a tool call, or else text that ends the turn.
type move struct {
	text  string
	tool  string
	input any
	// namespace is the tool's, in OpenAI's API.
	namespace string
	// stop is the provider's reason for ending the reply, if that is not the usual one.
	stop string
}

func say(text string) move { return move{text: text} }

// mockModel plays a script to an agent, in the API that the agent speaks.
type mockModel struct {
	url string

	mu sync.Mutex
	// A fixer has a script of its own, which the first session cannot use up.
	script, fixScript []move
	played            int
	last              modelRequest
	// trouble, while it is set, meets each request whose body holds troubleFor.
	trouble    trouble
	troubleFor string
}

type modelRequest struct {
	Model   string            `json:"model"`
	Tools   []json.RawMessage `json:"tools"`
	body    string
	arrived time.Time
}

func newMockModel(t testing.TB) *mockModel {
	m := new(mockModel)
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

func (m *mockModel) play(script, fixScript []move) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.script, m.fixScript = script, fixScript
}

// fail answers with a trouble each request that holds the text.
func (m *mockModel) fail(with trouble, text string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.trouble, m.troubleFor = with, text
}

func (m *mockModel) mend() { m.fail("", "") }

// troubleIn returns the handler that fails a request, or nil.
func (m *mockModel) troubleIn(protocol api, req modelRequest) http.HandlerFunc {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !strings.Contains(req.body, m.troubleFor) {
		return nil
	}
	return troubles[protocol][m.trouble]
}

// lastRequest returns the request that got the latest move.
func (m *mockModel) lastRequest() modelRequest {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.last
}

// requests counts all that the model has answered.
func (m *mockModel) requests() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.played
}

func (m *mockModel) next(req modelRequest) (id string, next move) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.played++
	id = fmt.Sprint("mock_", m.played)
	// Agents also ask for titles and the like, and offer no tools with those.
	script := &m.script
	if strings.Contains(req.body, "A check has failed") {
		script = &m.fixScript
	}
	// Codex lists the tools of its newer models among the input.
	offersTools := len(req.Tools) > 0 || strings.Contains(req.body, `"type":"additional_tools"`)
	// It does so even when it asks for a title, which is the only time that it wants a reply of a set form.
	asksForTitle := strings.Contains(req.body, `"codex_output_schema"`)
	if !offersTools || asksForTitle || len(*script) == 0 {
		return id, say("Nothing to add.")
	}
	next, *script, m.last = (*script)[0], (*script)[1:], req
	return id, next
}

func (m *mockModel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	req := modelRequest{body: string(body), arrived: time.Now()}
	var protocol api
	var dialect func(id string, next move) []object
	switch model, isGemini := strings.CutSuffix(r.URL.Path, ":streamGenerateContent"); {
	case r.URL.Path == "/v1/messages":
		protocol, dialect = anthropic, anthropicEvents
	case r.URL.Path == "/v1/responses":
		protocol, dialect = openAI, openAIEvents
	case isGemini:
		protocol, dialect = google, geminiEvents
		req.Model = model[strings.LastIndexByte(model, '/')+1:]
	}
	if dialect == nil || json.Unmarshal(body, &req) != nil {
		http.NotFound(w, r)
		return
	}
	if fail := m.troubleIn(protocol, req); fail != nil {
		fail(w, r)
		return
	}
	stream(dialect(m.next(req)))(w, r)
}

func toJSON(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

func anthropicEvents(id string, next move) []object {
	block, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": next.text}, "end_turn"
	if next.tool != "" {
		block = object{"type": "tool_use", "id": "toolu_" + id, "name": next.tool, "input": object{}}
		delta, stop = object{"type": "input_json_delta", "partial_json": toJSON(next.input)}, "tool_use"
	}
	usage := object{"input_tokens": 1, "output_tokens": 1}
	return []object{
		{"type": "message_start", "message": object{"id": "msg_" + id, "type": "message", "role": "assistant", "model": "mock", "content": []any{}, "usage": usage}},
		{"type": "content_block_start", "index": 0, "content_block": block},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "delta": object{"stop_reason": cmp.Or(next.stop, stop)}, "usage": usage},
		{"type": "message_stop"},
	}
}

func openAIEvents(id string, next move) []object {
	events := []object{{"type": "response.created", "response": object{"id": id}}}
	var item object
	if text, freeform := next.input.(string); freeform {
		item = object{"type": "custom_tool_call", "call_id": id, "name": next.tool, "input": text}
	} else if next.tool != "" {
		item = object{"type": "function_call", "call_id": id, "name": next.tool, "arguments": toJSON(next.input)}
		if next.namespace != "" {
			item["namespace"] = next.namespace
		}
	} else {
		item = object{"type": "message", "id": id, "role": "assistant", "content": []object{{"type": "output_text", "text": next.text}}}
		events = append(events,
			object{"type": "response.output_item.added", "item": object{"type": "message", "id": id, "role": "assistant", "content": []any{}}},
			object{"type": "response.output_text.delta", "item_id": id, "delta": next.text})
	}
	return append(events, object{"type": "response.output_item.done", "item": item}, object{"type": "response.completed", "response": object{"id": id}})
}

func geminiEvents(_ string, next move) []object {
	part := object{"text": next.text}
	if next.tool != "" {
		part = object{"functionCall": object{"name": next.tool, "args": next.input}}
	}
	content := object{"role": "model", "parts": []object{part}}
	return []object{{"candidates": []object{{"content": content, "finishReason": cmp.Or(next.stop, "STOP")}}}}
}
