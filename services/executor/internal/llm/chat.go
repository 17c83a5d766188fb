package llm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/recoup/recoup/internal/apierr"
	"github.com/recoup/recoup/internal/environ"
	"github.com/recoup/recoup/internal/models"
	"github.com/recoup/recoup/internal/webclient"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

const (
	maxResponseBytes = 16 << 20
	maxTries         = 3
	maxRetryWait     = time.Minute
)

type speaker string

const (
	system    speaker = "system"
	user      speaker = "user"
	assistant speaker = "assistant"
)

type message struct {
	Role    speaker `json:"role"`
	Content string  `json:"content"`
}

type responseFormat struct {
	Type string `json:"type"`
}

type chatRequest struct {
	Model    string    `json:"model"`
	Messages []message `json:"messages"`

	ReasoningSplit      bool           `json:"reasoning_split,omitempty"`
	MaxCompletionTokens int            `json:"max_completion_tokens,omitempty"`
	ResponseFormat      responseFormat `json:"response_format,omitzero"`
}

type chatResponse struct {
	Choices []struct {
		Message      message `json:"message"`
		FinishReason string  `json:"finish_reason"`
	} `json:"choices"`
	// BaseResp is where MiniMax puts an error, inside HTTP 200.
	BaseResp struct {
		StatusCode int `json:"status_code"`
	} `json:"base_resp"`
}

// miniMaxStatus gives MiniMax's own codes the HTTP status that they stand for.
var miniMaxStatus = map[int]int{
	1002: http.StatusTooManyRequests, 1004: http.StatusUnauthorized, 1008: http.StatusPaymentRequired, 2013: http.StatusBadRequest,
}

// provider is a chat API, as one caller reaches it.
type provider struct {
	model  *commonv1.Model
	key    string
	client *http.Client
}

func newProvider(model *commonv1.Model, env environ.Env) (*provider, error) {
	key := strings.TrimSpace(env.Get(model.GetKeyVariable()))
	if key == "" && model.GetKeyVariable() != "" {
		return nil, apierr.Fault(apierr.AgentAuthRequired, nil, "the model needs an API key; set %s", model.GetKeyVariable())
	}
	return &provider{model: model, key: key, client: webclient.New(env)}, nil
}

var reasoning = regexp.MustCompile(`(?s)^\s*<think>.*?(</think>|$)`)

// complete returns the model's next message, without its reasoning.
func (p *provider) complete(ctx context.Context, messages []message, wantJSON bool) (string, error) {
	req := chatRequest{Model: p.model.GetModel(), Messages: messages}
	if p.model.GetName() == models.MiniMax {
		req.ReasoningSplit, req.MaxCompletionTokens = true, 32<<10
	} else if p.model.GetName() == models.DeepSeek && wantJSON {
		req.ResponseFormat.Type = "json_object"
	}
	body, err := json.Marshal(req)
	if err != nil {
		return "", err
	}
	for try := 1; ; try++ {
		r, err := p.post(ctx, body)
		if passing := err != nil || r.status == http.StatusTooManyRequests || r.status >= 500; passing && try < maxTries && r.retryAfter <= maxRetryWait {
			select {
			case <-time.After(cmp.Or(r.retryAfter, time.Duration(try)*500*time.Millisecond)):
				continue
			case <-ctx.Done():
			}
		}
		if err != nil {
			return "", apierr.Fault(apierr.ModelUnavailable, nil, "cannot reach the model; check its URL and the network (%v)", err)
		}
		return p.read(r)
	}
}

type reply struct {
	chatResponse
	status     int
	retryAfter time.Duration
	body       []byte
}

func (p *provider) post(ctx context.Context, body []byte) (r reply, err error) {
	address := strings.TrimSuffix(strings.TrimRight(p.model.GetBaseUrl(), "/"), "/chat/completions") + "/chat/completions"
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return r, err
	}
	req.Header.Set("Content-Type", "application/json")
	if p.key != "" {
		req.Header.Set("Authorization", "Bearer "+p.key)
	}
	resp, err := p.client.Do(req)
	if err != nil {
		return r, err
	}
	defer resp.Body.Close()
	r.body, err = io.ReadAll(io.LimitReader(resp.Body, maxResponseBytes))
	_ = json.Unmarshal(r.body, &r.chatResponse) // What is not JSON has no choices, and is reported so.
	seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
	r.status, r.retryAfter = cmp.Or(miniMaxStatus[r.BaseResp.StatusCode], resp.StatusCode), time.Duration(seconds)*time.Second
	return r, err
}

func (p *provider) read(r reply) (string, error) {
	switch {
	case r.status == http.StatusUnauthorized || r.status == http.StatusForbidden:
		return "", apierr.Fault(apierr.AgentAuthRequired, r.body, "the model's provider refused the request; check the key in %s", cmp.Or(p.model.GetKeyVariable(), "OPENAI_API_KEY"))
	case r.status == http.StatusPaymentRequired:
		return "", apierr.Fault(apierr.AgentRateLimited, r.body, "the account with the model's provider has no balance; top it up")
	case r.status == http.StatusTooManyRequests:
		return "", apierr.Fault(apierr.AgentRateLimited, r.body, "the model's provider is limiting requests; try again later")
	case r.status != http.StatusOK || len(r.Choices) == 0:
		return "", apierr.Fault(apierr.ModelUnavailable, r.body, "the provider gave no answer (status %d); check its URL, and that it has the model %q", r.status, p.model.GetModel())
	}
	choice := r.Choices[0]
	if choice.FinishReason != "stop" && choice.FinishReason != "" {
		return "", apierr.Fault(apierr.TurnFailed, nil, "the model's answer was cut short: %s", choice.FinishReason)
	}
	return strings.TrimSpace(reasoning.ReplaceAllString(choice.Message.Content, "")), nil
}
