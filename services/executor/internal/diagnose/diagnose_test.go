package diagnose

import (
	"encoding/json"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/coder/acp-go-sdk"

	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// now is in a zone that is two hours ahead of UTC.
var now = time.Date(2031, time.December, 30, 16, 0, 0, 0, time.FixedZone("", 2*60*60))

// finished stands for no failure.
const finished = commonv1.FailureCategory(-1)

// wire is what an agent sends between a prompt and the end of its turn.
type wire struct {
	updates []string
	ending  Ending
}

func (w wire) failure(t *testing.T) *Failure {
	t.Helper()
	var turn Turn
	for _, text := range w.updates {
		var update acp.SessionUpdate
		if err := json.Unmarshal([]byte(text), &update); err != nil {
			t.Fatal(err)
		}
		turn.Observe(update)
	}
	return turn.Failure(w.ending, now)
}

func stopped(reason acp.StopReason, updates ...string) wire {
	return wire{updates: updates, ending: Ending{StopReason: reason}}
}

func stalled(updates ...string) wire {
	return wire{updates: updates, ending: Ending{Err: errors.New("it stalled"), Stalled: true}}
}

func refused(code int, message, data string, updates ...string) wire {
	err := &acp.RequestError{Code: code, Message: message, Data: json.RawMessage(data)}
	return wire{updates: updates, ending: Ending{Err: err}}
}

func chunk(text string) string {
	return `{"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": ` + strconv.Quote(text) + `}}`
}

func thread(status string) string {
	return `{"sessionUpdate": "session_info_update", "_meta": {"codex": {"threadStatus": {"type": "` + status + `"}}}}`
}

func rateLimit(status string, resets time.Time) string {
	info := `{"status": "` + status + `", "resetsAt": ` + strconv.FormatInt(resets.Unix(), 10) + `}`
	return `{"sessionUpdate": "usage_update", "used": 1, "size": 2, "_meta": {"_claude/rateLimit": ` + info + `}}`
}

const (
	toolBegins = `{"sessionUpdate": "tool_call", "toolCallId": "1", "title": "Read"}`
	retries    = `{"sessionUpdate": "session_info_update", "_meta": {"codex": {"error": {"willRetry": true,
		"message": "Reconnecting... waiting for network", "additionalDetails": "Connection failed: error sending request"}}}}`
	toolEnds = `{"sessionUpdate": "tool_call_update", "toolCallId": "1", "status": "completed"}`
)

func claude(kind, text string, updates ...string) wire {
	return refused(-32603, "Internal error: "+text, `{"errorKind": "`+kind+`"}`, updates...)
}

func codexError(text string) wire {
	data := `{"message": ` + strconv.Quote(text) + `, "codexErrorInfo": "usageLimitExceeded"}`
	return refused(-32603, "Internal error", data, thread("systemError"), chunk(text))
}

func codexEndTurn(text string) wire {
	return stopped("end_turn", thread("active"), chunk("I will add a rate limit."), thread("systemError"), chunk(text+"\n\n"))
}

func gemini(status int, text string) wire { return refused(status, text, "") }

func openCode(name, text string) wire {
	return refused(-32603, "Internal error: "+text, `{"service": "session", "errorName": "`+name+`"}`)
}

func TestCategories(t *testing.T) {
	table := map[commonv1.FailureCategory][]wire{
		finished: {
			stopped("end_turn"),
			stopped("end_turn", chunk("The test wants 429 Too Many Requests when the context window is full.")),
			stopped("end_turn", thread("active"), chunk("Done."), thread("idle")),
			stopped("end_turn", thread("systemError"), chunk("high demand"), thread("active"), chunk("Done.")),
			stopped("end_turn", rateLimit("rejected", now.Add(time.Hour)), chunk("Done, on extra usage.")),
			stopped("end_turn", `{"sessionUpdate": "session_info_update", "_meta": {"codex": 7}}`),
			stopped("end_turn", retries, chunk("Done.")),
			{ending: Ending{StopReason: "cancelled", Denied: true}},
		},
		apierr.AgentRateLimited: {
			claude("rate_limit", "API Error: Request rejected (429)"),
			codexError("You’ve hit your usage limit. Upgrade or purchase more credits, or try again at 6:22 PM."),
			codexEndTurn("exceeded retry limit, last status: 429 Too Many Requests"),
			gemini(429, "You have exhausted your daily quota on this model."),
			gemini(429, "You exceeded your current quota, please check your plan and billing details. Quota exceeded for metric: requests"),
			openCode("APIError", "This request would exceed your account's rate limit."),
		},
		apierr.AgentNoCredit: {
			claude("billing_error", "Credit balance is too low"),
			codexError("Quota exceeded. Check your plan and billing details."),
			codexEndTurn("unexpected status 402: no funds"),
			gemini(429, "Your prepayment credits are depleted."),
			openCode("APIError", "Your credit balance is too low to access the Anthropic API."),
		},
		apierr.AgentOverloaded: {
			claude("server_error", "API Error: 529 Overloaded. This is a server-side issue, usually temporary"),
			claude("overloaded", "Try later"),
			codexEndTurn("Selected model is at capacity. Please try a different model."),
			codexEndTurn("We’re currently experiencing high demand, which may cause temporary errors."),
			codexEndTurn("unexpected status 520 <unknown status code>"),
			gemini(503, "The model is overloaded. Please try again later."),
			gemini(500, `{"error":{"code":500,"message":"An internal error has occurred.","status":"INTERNAL"}}`),
			openCode("APIError", "Overloaded"),
			openCode("APIError", "Internal server error"),
		},
		apierr.ConnectionLost: {
			claude("server_error", "API Error: Connection to the API was lost (ECONNRESET)."),
			codexEndTurn("stream disconnected before completion: error sending request"),
			stalled(retries, retries),
			gemini(500, "terminated"),
			gemini(500, "exception TypeError: fetch failed sending request"),
			openCode("APIError", "Connection reset by server"),
			openCode("APIError", "Cannot connect to API: The socket connection was closed unexpectedly."),
		},
		apierr.ContextFull: {
			claude("invalid_request", "Prompt is too long"),
			codexEndTurn("Codex ran out of room in the model's context window. Start a new thread or clear earlier history before retrying."),
			gemini(400, `{"error":{"message":"The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."}}`),
			stopped("max_tokens"),
			stopped("max_tokens", chunk("Let me read it."), toolBegins, toolEnds),
			openCode("ContextOverflowError", "Session too large to compact"),
		},
		apierr.AgentAuthRequired: {
			refused(-32000, "Authentication required", "", thread("systemError")),
			claude("authentication_failed", "Failed to authenticate"),
			gemini(400, `{"error":{"code":400,"details":[{"reason":"API_KEY_INVALID"}],"message":"No."}}`),
			gemini(401, "No."),
			openCode("APIError", "invalid x-api-key"),
			openCode("ProviderAuthError", "No."),
		},
		apierr.ReplyCutOff: {
			claude("max_output_tokens", "API Error: Claude's response exceeded the 128000 output token maximum."),
			codexEndTurn("Incomplete response returned, reason: max_output_tokens"),
			stopped("max_tokens", toolBegins, toolEnds, chunk("The first half")),
			stopped("max_tokens", toolBegins),
			stopped("max_turn_requests"),
		},
		apierr.ReplyBlocked: {
			stopped("refusal"),
			codexEndTurn("stream disconnected before completion: Incomplete response returned, reason: content_filter"),
		},
		apierr.TurnFailed: {
			claude("unknown", "API Error: 418 Short and stout"),
			codexEndTurn("unexpected status 418 I'm a teapot: Short and stout, url: http://127.0.0.1:42900/v1/responses"),
			stopped("end_turn", chunk("I will add a rate limit."), thread("systemError")),
			gemini(400, "Request contains an invalid argument."),
			openCode("APIError", "Short and stout"),
			refused(-32603, "Internal error", `["of", "any", "type"]`),
			stalled(retries, chunk("I am back.")),
			stopped("cancelled"),
			stopped("a_reason_from_the_future"),
			stopped(""),
			{ending: Ending{Err: errors.New("write: connection reset by peer")}},
		},
	}
	for want, wires := range table {
		for _, w := range wires {
			got := finished
			if failure := w.failure(t); failure != nil {
				got = failure.Category
			}
			if got != want {
				t.Errorf("%v: got %v, want %v", w, got, want)
			}
		}
	}
}

func TestTheAgentsOwnWordsAreKept(t *testing.T) {
	for want, w := range map[string]wire{
		"Credit balance is too low":      claude("billing_error", "Credit balance is too low"),
		"Quota exceeded.":                codexError("Quota exceeded."),
		"It broke.":                      codexEndTurn("It broke."),
		"Short and stout":                gemini(418, `{"error":{"code":418,"message":"Short and stout"}}`),
		"no such file":                   refused(-32603, "Internal error", `{"details": "no such file"}`),
		`Invalid params: {"field": "a"}`: refused(-32602, "Invalid params", `{"field": "a"}`),
	} {
		if got := w.failure(t).Said; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestResetTimesInWords(t *testing.T) {
	for text, want := range map[string]string{
		"You've hit your 5-hour limit · resets 6:22pm (UTC)": "2031-12-30T18:22:00Z",
		"resets 6pm (America/New_York)":                      "2031-12-30T23:00:00Z",
		"resets 12am (UTC)":                                  "2031-12-31T00:00:00Z",
		"resets Jan 3, 6pm (UTC)":                            "2032-01-03T18:00:00Z",
		"resets Dec 31 at 6:30am (UTC)":                      "2031-12-31T06:30:00Z",
		"Try again at 6:22 PM.":                              "2031-12-30T16:22:00Z",
		"Try again at 3:59 PM.":                              "2031-12-30T13:59:00Z", // It has only just passed.
		"Try again at 9:00 AM.":                              "2031-12-31T07:00:00Z",
		"or try again at Jan 3rd, 2032 6:22 PM.":             "2032-01-03T16:22:00Z",
		"Please try again in 1m20s.":                         "2031-12-30T14:01:20Z",
		"Please retry in 23.5s.":                             "2031-12-30T14:00:23Z",
		"Try again in 2 days 3 hours and 1 minute.":          "2032-01-01T17:01:00Z",

		"Try again later.":               "",
		"resets 6pm (Nowhere/Land)":      "",
		"resets 19:99pm":                 "",
		"resets Feb 30, 6pm":             "",
		"try again in 3 tries":           "",
		"try again in 99999999999 hours": "",
	} {
		got := ""
		if at := claude("rate_limit", text).failure(t).ResetsAt; !at.IsZero() {
			got = at.UTC().Format(time.RFC3339)
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestClaudesReportedResetTime(t *testing.T) {
	exact := now.Add(50*time.Hour + 7*time.Second)
	rejected := rateLimit("rejected", exact)
	if got := claude("rate_limit", "resets 6pm (UTC)", rejected).failure(t).ResetsAt; !got.Equal(exact) {
		t.Errorf("got %v, want %v", got, exact)
	}
	for name, w := range map[string]wire{
		"a warning":       claude("rate_limit", "Slow down", rateLimit("allowed_warning", exact)),
		"a lifted limit":  claude("rate_limit", "Slow down", rejected, rateLimit("allowed", exact)),
		"a past limit":    claude("rate_limit", "Slow down", rateLimit("rejected", now.Add(-time.Hour))),
		"another failure": claude("server_error", "Try again in 5s", rejected),
	} {
		if got := w.failure(t).ResetsAt; !got.IsZero() {
			t.Errorf("%s gave the time %v", name, got)
		}
	}
}
