package llm

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/base/webclient"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/models"
	"github.com/recoup/recoup/internal/model/usage"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

const (
	maxResponseBytes = 16 << 20
	maxTries         = 3
	firstPause       = 500 * time.Millisecond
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
	Usage *chatUsage `json:"usage"`
}

type chatUsage struct {
	// PromptTokens includes those from the cache.
	PromptTokens        int64 `json:"prompt_tokens"`
	CompletionTokens    int64 `json:"completion_tokens"`
	PromptTokensDetails struct {
		CachedTokens int64 `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
	// Cost is OpenRouter's, in dollars.
	Cost *float64 `json:"cost"`
}

func (u *chatUsage) usage() *commonv1.Usage {
	if u == nil {
		return &commonv1.Usage{TokensIncomplete: true, CostIncomplete: true}
	}
	cached := u.PromptTokensDetails.CachedTokens
	return &commonv1.Usage{
		Tokens:         &commonv1.Tokens{Input: u.PromptTokens - cached, Output: u.CompletionTokens, CacheRead: cached},
		CostUsd:        u.Cost,
		CostIncomplete: u.Cost == nil,
	}
}

// provider is a chat API, as one caller reaches it.
type provider struct {
	model  *commonv1.Model
	key    string
	client *http.Client
	// redactor knows the key, whatever its variable is called.
	redactor *redact.Redactor
	// used is the sum over its answers, and nil before the first.
	used *commonv1.Usage
}

func newProvider(model *commonv1.Model, env environ.Env) (*provider, error) {
	key := strings.TrimSpace(env.Get(model.GetKeyVariable()))
	if key == "" && model.GetKeyVariable() != "" {
		return nil, apierr.Fault(apierr.AgentAuthRequired, nil, "the model needs an API key; set %s", model.GetKeyVariable())
	}
	return &provider{
		model:    model,
		key:      key,
		client:   webclient.New(env),
		redactor: redact.New(append(env.Without(), "API_KEY="+key)),
	}, nil
}

func (p *provider) endpoint() string {
	const path = "/chat/completions"
	return strings.TrimSuffix(strings.TrimRight(p.model.GetBaseUrl(), "/"), path) + path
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
	r, err := p.postWithRetries(ctx, body)
	if err != nil {
		return "", p.unreachable(err)
	}
	return p.read(r)
}

var errTransient = errors.New("the provider cannot answer just now")

// postWithRetries returns the last try's outcome, whatever ended the tries.
func (p *provider) postWithRetries(ctx context.Context, body []byte) (reply, error) {
	var postErr error
	try := func() (r reply, _ error) {
		r, postErr = p.post(ctx, body)
		switch {
		case postErr == nil && !r.isTransient(), r.retryAfter > maxRetryWait:
			return r, nil
		case r.retryAfter > 0:
			return r, backoff.RetryAfter(r.retryAfter, errTransient)
		}
		return r, errTransient
	}
	pauses := &backoff.ExponentialBackOff{InitialInterval: firstPause, MaxInterval: maxRetryWait, Multiplier: 2}
	r, _ := backoff.Retry(ctx, try, backoff.WithBackOff(pauses), backoff.WithMaxTries(maxTries), backoff.WithMaxElapsedTime(0))
	return r, postErr
}

type reply struct {
	chatResponse
	status     int
	retryAfter time.Duration
	body       []byte
}

func (r reply) isAnswer() bool { return r.status == http.StatusOK && len(r.Choices) > 0 }

// isTransient reports whether the same request could get an answer a moment later.
func (r reply) isTransient() bool {
	if r.isAnswer() {
		return false
	}
	category := readError(r).category()
	return category == apierr.AgentRateLimited || category == apierr.AgentOverloaded
}

func (p *provider) post(ctx context.Context, body []byte) (r reply, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, p.endpoint(), bytes.NewReader(body))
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
	r.retryAfter = time.Duration(seconds) * time.Second
	r.status = resp.StatusCode
	return r, err
}

func (p *provider) read(r reply) (string, error) {
	if !r.isAnswer() {
		return "", p.refusal(r)
	}
	p.used = usage.Sum(p.used, r.Usage.usage())
	choice := r.Choices[0]
	if choice.FinishReason != "stop" && choice.FinishReason != "" {
		return "", p.cutShort(choice.FinishReason)
	}
	return strings.TrimSpace(reasoning.ReplaceAllString(choice.Message.Content, "")), nil
}
