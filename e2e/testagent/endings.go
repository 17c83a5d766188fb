package main

import (
	"encoding/json"
	"strings"
)

// ending returns the answer to the prompt, if the order is one that ends the turn.
func (a *agent) ending(order, rest string) (answer object, ends bool) {
	switch order {
	case "hang":
		<-a.cancelled
		return stop("cancelled"), true
	case "stop":
		return stop(rest), true
	case "error":
		return object{"error": json.RawMessage(rest)}, true
	case "limit":
		return object{"error": object{"code": -32603, "message": "Internal error", "data": object{"errorKind": "rate_limit"}}}, true
	case "system-error":
		status := object{"threadStatus": object{"type": "systemError"}}
		a.update(object{"sessionUpdate": "session_info_update", "_meta": object{"codex": status}})
		a.say(strings.TrimSpace(rest) + "\n\n")
		return stop("end_turn"), true
	}
	return nil, false
}

func stop(reason string) object { return object{"result": object{"stopReason": reason}} }
