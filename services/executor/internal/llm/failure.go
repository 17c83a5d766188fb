package llm

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// maxQuoted leaves room in a fault's message for the URL and the advice. The details have the rest.
const maxQuoted = 240

// miniMaxStatus gives MiniMax's own codes the HTTP status that they stand for.
var miniMaxStatus = map[int]int{
	1002: http.StatusTooManyRequests,
	1004: http.StatusUnauthorized,
	1008: http.StatusPaymentRequired,
	2013: http.StatusBadRequest,
}

// errorBody has the places where providers explain an error.
type errorBody struct {
	// Error is an object with a message and a code, as OpenAI's is, or just text.
	Error   any `json:"error"`
	Message any `json:"message"`
	Detail  any `json:"detail"`
	// BaseResp is MiniMax's, and comes inside HTTP 200.
	BaseResp struct {
		StatusCode int    `json:"status_code"`
		StatusMsg  string `json:"status_msg"`
	} `json:"base_resp"`
}

// providerError is what a reply with no answer says.
type providerError struct {
	// status is the HTTP status, or the one that an error inside HTTP 200 stands for.
	status int
	// code and message are the provider's own, and may be empty.
	code, message string
}

var pageTitle = regexp.MustCompile(`(?is)<title>(.*?)</title>`)

func readError(r reply) providerError {
	e := providerError{status: r.status}
	text := bytes.TrimSpace(r.body)
	var body errorBody
	// Gemini puts its error in a list.
	if json.Unmarshal(bytes.Trim(text, "[]"), &body) != nil {
		e.message = string(text)
		if title := pageTitle.FindSubmatch(text); title != nil {
			e.message = string(title[1])
		}
		return e
	}

	details, _ := body.Error.(map[string]any)
	e.message = cmp.Or(textOf(details["message"]), textOf(body.Error), textOf(body.Message), textOf(body.Detail))
	e.code = textOf(details["code"])
	if status, isNumber := details["code"].(float64); isNumber && r.status == http.StatusOK {
		e.status = int(status)
		e.code = strconv.Itoa(e.status)
	}
	if base := body.BaseResp; base.StatusCode != 0 {
		e.status = cmp.Or(miniMaxStatus[base.StatusCode], e.status)
		e.code = strconv.Itoa(base.StatusCode)
		e.message = base.StatusMsg
	}
	e.message = cmp.Or(e.message, string(text))
	return e
}

// textOf returns a JSON value if it is a string.
func textOf(value any) string {
	text, _ := value.(string)
	return text
}

func (e providerError) category() commonv1.FailureCategory {
	switch {
	// OpenAI sends this code with 429, although waiting does not help.
	case e.status == http.StatusPaymentRequired, e.code == "insufficient_quota":
		return apierr.AgentNoCredit
	case e.code == "context_length_exceeded":
		return apierr.ContextFull
	case e.status == http.StatusUnauthorized, e.status == http.StatusForbidden:
		return apierr.AgentAuthRequired
	case e.status == http.StatusTooManyRequests:
		return apierr.AgentRateLimited
	case e.status >= 500 && e.status < 600:
		return apierr.AgentOverloaded
	}
	return apierr.ModelUnavailable
}

// advice is empty where the status does not show the cause. The provider's message then stands alone.
func (p *provider) advice(e providerError) string {
	switch category := e.category(); {
	case category == apierr.AgentNoCredit:
		return "Add credit to the account."
	case category == apierr.ContextFull:
		return "Choose a model with a larger context."
	case category == apierr.AgentRateLimited, category == apierr.AgentOverloaded:
		return "Try again later."
	case e.status == http.StatusUnauthorized:
		return "Check the key in " + cmp.Or(p.model.GetKeyVariable(), "OPENAI_API_KEY") + "."
	case e.status == http.StatusNotFound:
		return fmt.Sprintf("Check the URL, and the model's name %q.", p.model.GetModel())
	}
	return ""
}

// refusal returns the fault for a reply that holds no answer.
func (p *provider) refusal(r reply) error {
	e := readError(r)
	message := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", p.shownURL(), r.status, http.StatusText(r.status)))
	if e.code != "" {
		message += " (" + clip.Head(p.redactor.String(e.code), 40) + ")"
	} else if r.status == http.StatusOK {
		message += " with no completion"
	}
	// It is redacted before it is cut, since half a key can no longer be found.
	quoted := strings.Join(strings.Fields(p.redactor.String(e.message)), " ")
	if quoted != "" {
		message += ": " + clip.Head(strings.ToValidUTF8(quoted, "\uFFFD"), maxQuoted)
	}
	if advice := p.advice(e); advice != "" {
		message = strings.TrimSuffix(message, ".") + ". " + advice
	}

	err := apierr.Fault(e.category(), r.body, "%s", message)
	if r.retryAfter <= 0 {
		return err
	}
	return apierr.Amend(err, func(f *commonv1.Fault) { f.ResetsAt = timestamppb.New(time.Now().Add(r.retryAfter)) })
}

// unreachable returns the fault for a request that got no whole reply.
func (p *provider) unreachable(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // Its own text would give the URL a second time, with the query.
	}
	return apierr.Fault(apierr.ConnectionLost, nil, "%s did not answer: %v", p.shownURL(), err)
}

// cutShort returns the fault for an answer that the model did not finish.
func (p *provider) cutShort(finishReason string) error {
	category := apierr.TurnFailed
	switch finishReason {
	case "length":
		category = apierr.ReplyCutOff
	case "content_filter":
		category = apierr.ReplyBlocked
	}
	return apierr.Fault(category, nil, "%s answered 200 OK, but the answer was cut short: %s", p.shownURL(), finishReason)
}

// shownURL is the endpoint without the parts that may hold a credential.
func (p *provider) shownURL() string {
	u, err := url.Parse(p.endpoint())
	if err != nil {
		return "the model's URL"
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}
