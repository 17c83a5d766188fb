//go:build realagents && linux

package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// An api is the protocol in which an agent speaks to its provider.
type api string

const (
	anthropic api = "anthropic"
	openAI    api = "openai"
	google    api = "google"
)

// A trouble is one way in which a provider fails.
type trouble string

const (
	usageLimit   trouble = "usage limit"
	tooManyCalls trouble = "too many requests"
	noCredit     trouble = "no credit"
	overload     trouble = "overload"
	serverError  trouble = "server error"
	fullContext  trouble = "full context"
	badLogin     trouble = "bad login"
	cutOff       trouble = "cut off"
	blocked      trouble = "blocked"
	brokenStream trouble = "broken stream"
	noConnection trouble = "no connection"
	unheardOf    trouble = "unheard of"
)

// limitEnds is when the mock's usage limit resets. Agents print it to the minute.
var limitEnds = time.Now().Add(3 * time.Hour).Truncate(time.Minute)

// troubles has each provider's answer for each trouble.
var troubles = map[api]map[trouble]http.HandlerFunc{
	anthropic: {
		usageLimit:   anthropicUsageLimit,
		tooManyCalls: anthropicError(429, "rate_limit_error", "Number of requests has exceeded your rate limit"),
		noCredit:     anthropicError(400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API."),
		overload:     anthropicError(529, "overloaded_error", "Overloaded"),
		serverError:  anthropicError(500, "api_error", "Internal server error"),
		fullContext:  anthropicError(400, "invalid_request_error", "prompt is too long: 250000 tokens > 200000 maximum"),
		badLogin:     anthropicError(401, "authentication_error", "invalid x-api-key"),
		cutOff:       stream(anthropicEvents("cut", move{text: "The first half", stop: "max_tokens"})),
		blocked:      stream(anthropicEvents("blocked", move{stop: "refusal"})),
		brokenStream: breakOff(anthropicEvents("broken", say("The first half"))[:3]),
		noConnection: hangUp,
		unheardOf:    anthropicError(418, "teapot_error", "Short and stout"),
	},
	openAI: {
		usageLimit: jsonError(429, object{"error": object{
			"type": "usage_limit_reached", "message": "The usage limit has been reached", "resets_at": limitEnds.Unix(),
		}}),
		tooManyCalls: openAIError(429, "rate_limit_exceeded", "Rate limit reached for requests"),
		noCredit:     openAIError(429, "insufficient_quota", "You exceeded your current quota, please check your plan and billing details."),
		overload:     openAIError(503, "server_is_overloaded", "The server is overloaded"),
		serverError:  openAIError(500, "server_error", "The server had an error while processing your request"),
		fullContext:  openAIFailure("context_length_exceeded", "Your input exceeds the context window of this model."),
		badLogin:     openAIError(401, "invalid_api_key", "Incorrect API key provided"),
		cutOff:       openAIIncomplete("max_output_tokens"),
		blocked:      openAIIncomplete("content_filter"),
		brokenStream: breakOff(openAIEvents("broken", say("The first half"))[:3]),
		noConnection: hangUp,
		unheardOf:    openAIError(418, "teapot", "Short and stout"),
	},
	google: {
		usageLimit: googleError(429, "RESOURCE_EXHAUSTED", "You exceeded your current quota, please check your plan and billing details.",
			object{"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": []object{{"quotaId": "RequestsPerDay"}}}),
		tooManyCalls: googleError(429, "RESOURCE_EXHAUSTED", "Resource has been exhausted (e.g. check quota)."),
		noCredit:     googleError(429, "RESOURCE_EXHAUSTED", "Your prepayment credits are depleted."),
		overload:     googleError(503, "UNAVAILABLE", "The model is overloaded. Please try again later."),
		serverError:  googleError(500, "INTERNAL", "An internal error has occurred."),
		fullContext: googleError(400, "INVALID_ARGUMENT",
			"The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."),
		badLogin: googleError(400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key.",
			object{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID", "domain": "googleapis.com"}),
		cutOff:       stream(geminiEvents("", move{text: "The first half", stop: "MAX_TOKENS"})),
		blocked:      stream([]object{{"candidates": []object{{"finishReason": "SAFETY"}}}}),
		brokenStream: breakOff([]object{{"candidates": []object{{"content": object{"role": "model", "parts": []object{{"text": "The first half"}}}}}}}),
		noConnection: hangUp,
		unheardOf:    googleError(418, "TEAPOT", "Short and stout"),
	},
}

func jsonError(status int, body object) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		// These shorten the retries of the agents that heed them.
		w.Header().Set("X-Should-Retry", "false")
		w.Header().Set("Retry-After-Ms", "10")
		w.WriteHeader(status)
		fmt.Fprint(w, toJSON(body))
	}
}

func anthropicError(status int, kind, message string) http.HandlerFunc {
	return jsonError(status, object{"type": "error", "error": object{"type": kind, "message": message}})
}

// anthropicUsageLimit is the limit of a subscription, whose end is in the headers.
func anthropicUsageLimit(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Anthropic-Ratelimit-Unified-Status", "rejected")
	w.Header().Set("Anthropic-Ratelimit-Unified-Representative-Claim", "five_hour")
	w.Header().Set("Anthropic-Ratelimit-Unified-Reset", strconv.FormatInt(limitEnds.Unix(), 10))
	anthropicError(429, "rate_limit_error", "This request would exceed your account's rate limit.")(w, r)
}

func openAIError(status int, code, message string) http.HandlerFunc {
	return jsonError(status, object{"error": object{"type": code, "code": code, "message": message}})
}

// openAIFailure is an error that comes inside a stream.
func openAIFailure(code, message string) http.HandlerFunc {
	response := object{"id": "failed", "status": "failed", "error": object{"code": code, "message": message}}
	return stream([]object{{"type": "response.failed", "response": response}})
}

func openAIIncomplete(reason string) http.HandlerFunc {
	response := object{"id": "incomplete", "status": "incomplete", "incomplete_details": object{"reason": reason}}
	events := openAIEvents("incomplete", say("The first half"))
	events[len(events)-1] = object{"type": "response.incomplete", "response": response}
	return stream(events)
}

func googleError(code int, status, message string, details ...object) http.HandlerFunc {
	body := object{"code": code, "status": status, "message": message}
	if len(details) > 0 {
		body["details"] = details
	}
	return jsonError(code, object{"error": body})
}

// stream answers with server-sent events.
func stream(events []object) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range events {
			if name, ok := event["type"]; ok {
				fmt.Fprintf(w, "event: %s\n", name)
			}
			fmt.Fprintf(w, "data: %s\n\n", toJSON(event))
		}
	}
}

// breakOff sends the first events of a reply, and then drops the connection.
func breakOff(events []object) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		stream(events)(w, r)
		_ = http.NewResponseController(w).Flush() // It fails only if the agent has hung up first.
		hangUp(w, r)
	}
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
