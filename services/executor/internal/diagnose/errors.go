package diagnose

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/coder/acp-go-sdk"

	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

const (
	// codeAuthRequired is the only code that ACP has for a provider's refusal.
	codeAuthRequired = -32000

	unrecognised = commonv1.FailureCategory_FAILURE_CATEGORY_UNSPECIFIED
)

// errorData is what agents add to an error.
type errorData struct {
	// ErrorKind is Claude's, CodexErrorInfo is Codex's, and ErrorName is OpenCode's.
	ErrorKind      string
	CodexErrorInfo string
	ErrorName      string
	// Either of these may hold the account, if the error's own message does not.
	Message string
	Details string
}

// Error returns the failure that a call's error stands for.
func Error(err error, now time.Time) *Failure {
	reply, answered := errors.AsType[*acp.RequestError](err)
	if !answered {
		// These words are Recoup's own, and say nothing about the provider.
		return &Failure{Category: apierr.TurnFailed, Said: err.Error()}
	}
	var data errorData
	decode(reply.Data, &data)
	said := messageOf(reply, data)
	if reply.Code == codeAuthRequired {
		return newFailure(apierr.AgentAuthRequired, said, now)
	}

	kind := cmp.Or(data.ErrorKind, data.CodexErrorInfo, data.ErrorName)
	// Gemini gives the HTTP status as the code.
	declared := cmp.Or(kinds[kind], byStatus(reply.Code))
	worded := byWords(reply.Message + "\n" + string(reply.Data))
	switch {
	case declared == unrecognised:
		return newFailure(worded, said, now)
	case declared == apierr.AgentRateLimited && worded == apierr.AgentNoCredit:
		// Providers refuse an empty account as they do one that is at its limit.
		return newFailure(worded, said, now)
	case declared == apierr.AgentOverloaded && worded != unrecognised:
		// Claude and Gemini report what has no status, such as a lost connection, as a server error.
		return newFailure(worded, said, now)
	}
	return newFailure(declared, said, now)
}

// messageOf returns the part of an error that is meant for a person.
func messageOf(reply *acp.RequestError, data errorData) string {
	// Gemini passes on its provider's whole answer.
	var body struct {
		Error struct{ Message string }
	}
	decode(json.RawMessage(reply.Message), &body)
	message := cmp.Or(body.Error.Message, strings.TrimPrefix(reply.Message, "Internal error: "))

	more := cmp.Or(data.Message, data.Details)
	if more == "" && data == (errorData{}) && string(reply.Data) != "null" {
		more = string(reply.Data)
	}
	switch {
	case more == "" || more == message:
		return message
	case message == "Internal error":
		return more
	}
	return message + ": " + more
}

// decode fills in what it can. What an agent adds to ACP may be absent, or of any type.
func decode(raw json.RawMessage, into any) {
	_ = json.Unmarshal(raw, into)
}

// kinds are the names that agents give to causes.
var kinds = map[string]commonv1.FailureCategory{
	// Claude's errorKind.
	"rate_limit":             apierr.AgentRateLimited,
	"billing_error":          apierr.AgentNoCredit,
	"overloaded":             apierr.AgentOverloaded,
	"server_error":           apierr.AgentOverloaded,
	"max_output_tokens":      apierr.ReplyCutOff,
	"authentication_failed":  apierr.AgentAuthRequired,
	"oauth_org_not_allowed":  apierr.AgentAuthRequired,
	"cloud_credential_error": apierr.AgentAuthRequired,

	// Codex's codexErrorInfo.
	"usageLimitExceeded":    apierr.AgentRateLimited,
	"rateLimitExceeded":     apierr.AgentRateLimited,
	"serverOverloaded":      apierr.AgentOverloaded,
	"internalServerError":   apierr.AgentOverloaded,
	"contextWindowExceeded": apierr.ContextFull,
	"unauthorized":          apierr.AgentAuthRequired,

	// OpenCode's errorName.
	"ContextOverflowError":     apierr.ContextFull,
	"MessageOutputLengthError": apierr.ReplyCutOff,
	"ContentFilterError":       apierr.ReplyBlocked,
	"ProviderAuthError":        apierr.AgentAuthRequired,
}

func byStatus(status int) commonv1.FailureCategory {
	switch {
	case status == http.StatusUnauthorized:
		return apierr.AgentAuthRequired
	case status == http.StatusPaymentRequired:
		return apierr.AgentNoCredit
	case status == http.StatusTooManyRequests:
		return apierr.AgentRateLimited
	case status >= 500 && status <= 599:
		return apierr.AgentOverloaded
	}
	return unrecognised
}

// phrases are how agents and providers word each cause. The first match wins, so
// the more exact come first: Codex words a blocked reply as a disconnected stream.
var phrases = []struct {
	category commonv1.FailureCategory
	pattern  *regexp.Regexp
}{
	{category: apierr.ContextFull, pattern: anyOf(
		`prompt is too long`, `context[ _](window|length|limit)`, `input token count.{0,40}exceeds`)},
	{category: apierr.ReplyBlocked, pattern: anyOf(
		`content[ _-]?filter`, `(violate|violating) our usage polic`, `flagged (this message|for possible)`)},
	{category: apierr.ModelUnavailable, pattern: anyOf(
		`model_not_found`, `issue with the selected model`, `model \S+ (does not exist|is not found|not found)`, `models/\S+ is not found`)},
	{category: apierr.ReplyCutOff, pattern: anyOf(
		`reason: max_output_tokens`, `output token maximum`)},
	// Google's "Quota exceeded for ..." is a limit that ends. Codex's bare "Quota exceeded." does not.
	{category: apierr.AgentRateLimited, pattern: anyOf(
		`quota exceeded for`, `hit your .{0,30}limit`)},
	{category: apierr.AgentNoCredit, pattern: anyOf(
		`credit balance`, `credits are depleted`, `out of credits`, `insufficient[ _](quota|credits?|balance|funds)`,
		`quota exceeded\. check your plan`, `billing_error`, `payment required`)},
	{category: apierr.AgentRateLimited, pattern: anyOf(
		`(rate|usage).?limit`, `too many requests`, `quota.?(exceeded|exhausted)`, `exceeded your current quota`,
		`exhausted your .{0,20}quota`, `resource.{1,10}exhausted`)},
	{category: apierr.AgentAuthRequired, pattern: anyOf(
		`API_KEY_INVALID`, `(invalid|incorrect) (x-)?api[ _-]?key`, `api key (not valid|is missing|expired)`,
		`authentication_error`, `\bunauthorized\b`, `token has expired`)},
	{category: apierr.AgentOverloaded, pattern: anyOf(
		`overloaded`, `at capacity`, `high demand`, `internal server error`, `server had an error`,
		`service unavailable`, `bad gateway`, `gateway time-?out`)},
	{category: apierr.ConnectionLost, pattern: anyOf(
		`stream disconnected`, `error sending request`, `fetch failed`, `^terminated\b`, `socket hang up`, `request timed out`,
		`(unable to|cannot|can.t) (connect to|reach) (the )?api`, `connection (\w+ ){0,4}(lost|dropped|closed|reset|refused|error|failed)`,
		`\b(ECONNRESET|ECONNREFUSED|ETIMEDOUT|ENOTFOUND|EAI_AGAIN|ENETUNREACH|EHOSTUNREACH)\b`)},
}

func anyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)` + strings.Join(patterns, "|"))
}

var quotedStatus = regexp.MustCompile(`(?i)(?:\bstatus(?: code)?:?|API Error:) (\d{3})\b`)

// byWords is only for text that is known to be an error. A reply may well be
// about rate limits.
func byWords(text string) commonv1.FailureCategory {
	for _, phrase := range phrases {
		if phrase.pattern.MatchString(text) {
			return phrase.category
		}
	}
	match := quotedStatus.FindStringSubmatch(text)
	if match == nil {
		return unrecognised
	}
	status, _ := strconv.Atoi(match[1]) // The pattern admits only digits.
	return byStatus(status)
}
