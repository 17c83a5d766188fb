package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

const modelKey = "walnut-hazel-almond"

type chatReply struct {
	status int
	body   string
}

func finished(reason, content string) chatReply {
	text, _ := json.Marshal(content)
	// DeepSeek keeps a slow connection alive with blank lines.
	return chatReply{200, fmt.Sprintf("\n\n"+`{"choices": [{"finish_reason": %q, "message": {"role": "assistant", "content": %s}}]}`, reason, text)}
}

func says(content string) chatReply { return finished("stop", content) }

// chatAPI gives its replies in turn, and the last one from then on.
type chatAPI struct {
	url      string
	mu       sync.Mutex
	requests []string
}

func newChatAPI(t *testing.T, replies ...chatReply) *chatAPI {
	api := new(chatAPI)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v1/chat/completions" || r.Header.Get("Authorization") != "Bearer "+modelKey {
			t.Errorf("a request for %s with %q", r.URL, r.Header.Get("Authorization"))
		}
		body, _ := io.ReadAll(r.Body)
		api.mu.Lock()
		defer api.mu.Unlock()
		reply := replies[min(len(api.requests), len(replies)-1)]
		api.requests = append(api.requests, string(body))
		w.WriteHeader(reply.status)
		fmt.Fprint(w, reply.body)
	}))
	t.Cleanup(server.Close)
	api.url = server.URL + "/v1"
	return api
}

// wantRequest wants each text in the nth request, from 0.
func (api *chatAPI) wantRequest(t *testing.T, n int, texts ...string) {
	t.Helper()
	api.mu.Lock()
	defer api.mu.Unlock()
	for _, text := range texts {
		if n >= len(api.requests) || !strings.Contains(api.requests[n], text) {
			t.Errorf("request %d lacks %q: %q", n, text, api.requests)
		}
	}
}

func newModelUser(t *testing.T, script string) *user {
	u := newUser(t, script)
	u.env = u.env.With("DEEPSEEK_API_KEY="+modelKey, "MINIMAX_API_KEY="+modelKey, "OPENAI_API_KEY="+modelKey)
	return u
}

func TestAModelReadsAndEditsButSeesNoSecret(t *testing.T) {
	t.Parallel()
	const token = "ghp_" + "0123456789abcdefghij0123456789abcdef"
	u := newModelUser(t, `printf 'token=`+token+`\r\nsize=41\r\nend\r\n' >app.ini; echo 'size is in app.ini' >hint
		echo local.yml >.gitignore; echo 'ignored quince' >local.yml; ln -s .env linked`)
	u.sh("echo PASSWORD=quince >.env")
	api := newChatAPI(t,
		says(""),
		says(`{"read": [".env", "local.yml", "linked", "../x", "app.ini"], "search": ["uince", "ghp_0"]}`),
		says(`{"edits": [{"path": "app.ini", "old": "size=41", "new": "size=42\ntoken=[redacted]"}]}`),
		says("Here {it} is:\n```json\n"+`{"summary": "Grew it.", "delete": ["hint"], "edits": [
			{"path": "app.ini", "old": "size=41\nend", "new": "size=42\nend"}, {"path": "doc/new", "old": "", "new": "made\n"}]}`+"\n```"))
	u.recoup(0, "fix", "--llm", "deepseek", "--llm-url", api.url, "--yes", "--", "echo see hint $DEEPSEEK_API_KEY; grep -q 42 *.ini").printed("Grew it.")

	wantFile(t, "token="+token+"\r\nsize=42\r\nend\r\n", u.repo, "app.ini")
	wantFile(t, "made\n", u.repo, "doc/new")
	api.wantRequest(t, 0, `"model":"deepseek-v4-pro"`, `"json_object"`, "size is in app.ini")
	api.wantRequest(t, 2, `token=[redacted]\nsize=41`, `\".env\" is not among the files`)
	api.wantRequest(t, 3, "in place of a secret")
	for _, secret := range []string{"quince", token, modelKey} {
		if strings.Contains(strings.Join(api.requests, ""), secret) {
			t.Errorf("the model was sent %q", secret)
		}
	}
}

func TestModelsFixAndReviewAPlainDirectory(t *testing.T) {
	t.Parallel()
	u := newModelUser(t, "echo 41 >answer")
	u.sh("rm -rf .git")
	api := newChatAPI(t,
		chatReply{503, "busy"},
		finished("length", `{"edits": [{"path": "answer", "old": "41", "new": "4"}]}`),
		says(`<think>Not {"summary": "this"}.</think>{"edits": [{"path": "answer", "old": "41", "new": "42"}]}`),
		says("<think>VERDICT: rejected</think>Right.\nVERDICT: approved"))
	u.recoup(0, "fix", "--llm", "minimax:MiniMax-M9", "--review-llm", "qwen:7b", "--llm-url", api.url, "--yes", "--", "grep", "42", "answer").
		printed("cut short: length", "attempt 2 of 3", "the reviewer: approved")
	wantFile(t, "42\n", u.repo, "answer")
	api.wantRequest(t, 2, `"model":"MiniMax-M9"`, `"reasoning_split":true`, `"max_completion_tokens"`)
	api.wantRequest(t, 3, `"model":"qwen:7b"`, "+42")
}

func TestAProvidersRefusalEndsTheRunInItsOwnWords(t *testing.T) {
	t.Parallel()
	u := newModelUser(t, "")
	inside200 := func(code int, message string) chatReply {
		return chatReply{200, fmt.Sprintf(`{"choices": null, "base_resp": {"status_code": %d, "status_msg": %q}}`, code, message)}
	}
	openAI := func(status int, code, message string) chatReply {
		return chatReply{status, fmt.Sprintf(`{"error": {"code": %q, "message": %q}}`, code, message)}
	}
	for _, c := range []struct {
		reply    chatReply
		category commonv1.FailureCategory
		answered string
	}{
		{
			reply:    chatReply{401, "bad key " + modelKey},
			category: apierr.AgentAuthRequired,
			answered: "401 Unauthorized: bad key [redacted]. Check the key in MINIMAX_API_KEY.",
		}, {
			reply:    inside200(1004, "login fail"),
			category: apierr.AgentAuthRequired,
			answered: "200 OK (1004): login fail. Check the key in MINIMAX_API_KEY.",
		}, {
			reply:    chatReply{402, ""},
			category: apierr.AgentNoCredit,
			answered: "402 Payment Required. Add credit to the account.",
		}, {
			reply:    openAI(429, "insufficient_quota", "You exceeded your quota."),
			category: apierr.AgentNoCredit,
			answered: "429 Too Many Requests (insufficient_quota): You exceeded your quota. Add credit to the account.",
		}, {
			reply:    inside200(1002, "rate limit"),
			category: apierr.AgentRateLimited,
			answered: "200 OK (1002): rate limit. Try again later.",
		}, {
			reply:    chatReply{400, `[{"error": {"code": 400, "message": "Unknown name \"x\"."}}]`},
			category: apierr.ModelUnavailable,
			answered: `400 Bad Request: Unknown name "x".`,
		}, {
			reply:    chatReply{404, `{"error": "model not found"}`},
			category: apierr.ModelUnavailable,
			answered: `404 Not Found: model not found. Check the URL, and the model's name "m".`,
		}, {
			reply:    chatReply{502, "<html><title>Upstream\n is down</title><body>...</body></html>"},
			category: apierr.AgentOverloaded,
			answered: "502 Bad Gateway: Upstream is down. Try again later.",
		}, {
			reply:    chatReply{200, `{"choices": []}`},
			category: apierr.ModelUnavailable,
			answered: `200 OK with no completion: {"choices": []}`,
		},
	} {
		url := newChatAPI(t, c.reply).url
		r := u.recoup(1, "fix", "--llm", "minimax:m", "--llm-url", url, "--json", "--", "false").run()
		fault := r.GetEnding().GetFault()
		if r.GetState() != recoveryv1.RunState_RUN_STATE_ESCALATED || fault.GetCategory() != c.category || len(r.GetAttempts()) > 1 {
			t.Errorf("%v ended the run as %v", c.reply, r)
		}
		if want := url + "/chat/completions answered " + c.answered; fault.GetMessage() != want || strings.Contains(fault.String(), modelKey) {
			t.Errorf("the fault is %v, want the message %q", fault, want)
		}
	}
}

func TestAProviderThatIsNotThereIsNamed(t *testing.T) {
	t.Parallel()
	gone := httptest.NewServer(nil)
	gone.Close()
	r := newModelUser(t, "").recoup(1, "fix", "--llm", "m", "--llm-url", gone.URL, "--json", "--", "false").run()
	fault := r.GetEnding().GetFault()
	if fault.GetCategory() != apierr.ConnectionLost || !strings.HasPrefix(fault.GetMessage(), gone.URL+"/chat/completions did not answer: dial tcp") {
		t.Errorf("the fault is %v", fault)
	}
}
