package main

import (
	"encoding/json"
	"strings"
	"time"
)

// ending returns the answer to the prompt, if the order is one that ends the turn.
func (a *agent) ending(order, rest string) (answer object, ends bool) {
	switch order {
	case "hang":
		<-a.cancelled
		return stop("cancelled"), true
	case "reconnect":
		a.reconnect()
		return stop("cancelled"), true
	case "stop":
		return stop(rest), true
	case "error":
		return object{"error": json.RawMessage(rest)}, true
	case "limit":
		return failure("rate_limit"), true
	case "system-error":
		status := object{"threadStatus": object{"type": "systemError"}}
		a.update(object{"sessionUpdate": "session_info_update", "_meta": object{"codex": status}})
		a.say(strings.TrimSpace(rest) + "\n\n")
		return stop("end_turn"), true
	}
	return nil, false
}

// reconnect reports, as Codex does with no network, that it is trying again, until it is cancelled.
func (a *agent) reconnect() {
	report := object{"willRetry": true, "message": "Reconnecting...", "additionalDetails": "Connection failed"}
	for {
		a.update(object{"sessionUpdate": "session_info_update", "_meta": object{"codex": object{"error": report}}})
		select {
		case <-a.cancelled:
			return
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func stop(reason string) object { return object{"result": object{"stopReason": reason}} }
