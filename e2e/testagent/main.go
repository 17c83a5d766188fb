// Command testagent is an ACP agent that takes each line of a prompt as an
// order. It writes JSON-RPC by hand, so that it shares no code with the client.
//
//	say TEXT         reply with the text; \n is a newline and \e an escape
//	spell TEXT       the same, a character at a time, with $VARIABLES expanded
//	write PATH TEXT  ask to edit, and have the client write the file
//	read PATH        have the client read the file, and reply with it
//	run COMMAND      ask to run the command, and do so if allowed
//	execute COMMAND  the same, and report its output and exit status as the call's
//	edit PATH OLD NEW  ask to replace a word, with the diff, and do so if allowed
//	plan STEP|STEP   send a plan
//	sh COMMAND       run the command without asking
//	tool NAME JSON   call a tool of the first MCP server that the session has
//	burst N          send N updates as fast as possible
//	huge             send a request of 11 MiB
//	hang             wait for a cancellation
//	deaf             wait for ever
//	crash            exit with 7
//	limit            fail the turn with a usage limit
//	error JSON       fail the turn with this JSON-RPC error
//	stop REASON      end the turn with this stop reason
//	system-error TEXT  report the text as Codex does a failure, and end the turn as usual
//	reconnect        report failed connections as Codex does, until cancelled
//	update JSON      send this update
//	quietly COMMAND  run the command, and say nothing of it
//	once NAME ORDER  obey the order only the first time that any agent of the user's meets the name
//	spend DOLLARS    report a cost, and tokens at the turn's end
//	about            reply with the model, the mode and how the session began
//
// A prompt that asks for a fix or a review is replaced by $AGENT_FIX or
// $AGENT_REVIEW. Every prompt is appended to the file $AGENT_LOG. Flags choose
// the quirks of real agents.
package main

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
)

var (
	auth     = flag.String("auth", "", "demand a login at this `method`, unless $AGENT_KEY is set")
	banner   = flag.Bool("banner", false, "print noise, the last of it without a newline")
	protocol = flag.Int("protocol", 1, "the protocol version")
	legacy   = flag.Bool("legacy", false, "offer models and modes in the old way")
	sulks    = flag.Bool("sulks", false, "end the turn at a refusal, and finish it at the next prompt")
	oneID    = flag.Bool("one-id", false, "give every tool call the same id")
	load     = flag.Bool("load", false, "offer session/load, and replay 5,000 updates")
)

type object = map[string]any

type message struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params struct {
		Prompt                           []struct{ Text string }
		ConfigID, Value, ModelID, ModeID string
		MCPServers                       []mcpServer
	} `json:"params"`
	Result struct {
		Content string
		Outcome struct{ OptionID string }
	} `json:"result"`
	Error *struct{ Message string } `json:"error"`
}

type agent struct {
	out       sync.Mutex
	replies   chan message
	cancelled chan struct{}
	settings  map[string]string
	servers   []mcpServer
	calls     int
	refused   bool
	cost      float64
	// unfinished are the orders that a refusal cut off.
	unfinished string
}

func main() {
	flag.Parse()
	if *banner {
		fmt.Print("Welcome!\n{not json}\nloading {1/2}... ")
	}
	a := &agent{replies: make(chan message), cancelled: make(chan struct{}, 1), settings: map[string]string{"model": "small", "mode": "auto"}}
	in := bufio.NewScanner(os.Stdin)
	in.Buffer(nil, 16<<20)
	for in.Scan() {
		var m message
		must(json.Unmarshal(in.Bytes(), &m))
		switch {
		case m.Method == "":
			a.replies <- m
		case m.Method == "session/cancel":
			select {
			case a.cancelled <- struct{}{}:
			default:
			}
		case m.Method == *auth && os.Getenv("AGENT_KEY") == "":
			a.send(object{"id": m.ID, "error": object{"code": -32000, "message": "Authentication required"}})
		case m.Method == "session/prompt":
			select {
			case <-a.cancelled: // It was for the prompt before.
			default:
			}
			go func() {
				answer := a.turn(m.Params.Prompt[0].Text)
				answer["id"] = m.ID
				a.send(answer)
			}()
		case m.ID != nil:
			go func() { a.send(object{"id": m.ID, "result": a.answer(m)}) }()
		}
	}
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func (a *agent) send(m object) {
	a.out.Lock()
	defer a.out.Unlock()
	m["jsonrpc"] = "2.0"
	must(json.NewEncoder(os.Stdout).Encode(m))
}

func (a *agent) call(method string, params object) message {
	params["sessionId"] = "s1"
	a.send(object{"id": 1, "method": method, "params": params})
	return <-a.replies
}

func (a *agent) update(u object) {
	a.send(object{"method": "session/update", "params": object{"sessionId": "s1", "update": u}})
}

func (a *agent) say(text string) {
	a.update(object{"sessionUpdate": "agent_message_chunk", "content": object{"type": "text", "text": text}})
}

func (a *agent) answer(m message) object {
	switch m.Method {
	case "initialize":
		return object{
			"protocolVersion": *protocol, "agentInfo": object{"name": "testagent", "version": "1"},
			"agentCapabilities": object{"loadSession": *load},
			"authMethods":       []object{{"id": "key", "name": "API key", "description": "Set AGENT_KEY"}},
		}
	case "session/load":
		for range 5000 {
			a.say("replayed ")
		}
		fallthrough
	case "session/new":
		a.settings["began"], a.servers = m.Method, m.Params.MCPServers
		return choices()
	case "session/set_config_option":
		a.settings[m.Params.ConfigID] = m.Params.Value
	case "session/set_model":
		a.settings["model"] = m.Params.ModelID
	case "session/set_mode":
		a.settings["mode"] = m.Params.ModeID
	}
	return object{}
}

func choices() object {
	if *legacy {
		return object{
			"sessionId": "s1",
			"models":    object{"currentModelId": "small", "availableModels": []object{{"modelId": "small", "name": "Small"}, {"modelId": "large", "name": "Large"}}},
			"modes":     object{"currentModeId": "auto", "availableModes": []object{{"id": "auto", "name": "Auto"}, {"id": "ask", "name": "Ask"}}},
		}
	}
	option := func(id, first, second string) object {
		return object{"type": "select", "id": id, "name": id, "category": id, "currentValue": first,
			"options": []object{{"value": first, "name": first}, {"value": second, "name": second}}}
	}
	return object{"sessionId": "s1", "configOptions": []object{option("model", "small", "large"), option("mode", "auto", "ask")}}
}

// turn returns the answer to a prompt, which holds a result or an error.
func (a *agent) turn(prompt string) object {
	if answer := a.refusal(); answer != nil {
		return answer
	}
	if path := os.Getenv("AGENT_LOG"); path != "" {
		appendLine(path, prompt)
	}
	if recap, next, recapped := strings.Cut(prompt, "</earlier_conversation>"); recapped {
		prompt = next
		if *resumes && strings.Contains(next, "Go on from where you were") {
			prompt = lastPrompt(recap)
		}
	} else if strings.Contains(prompt, "Review the fix") {
		prompt = os.Getenv("AGENT_REVIEW")
	} else if strings.HasPrefix(prompt, "A check has failed") || strings.HasPrefix(prompt, "Some work has been merged") || strings.HasPrefix(prompt, "A pull request's checks") {
		prompt = os.Getenv("AGENT_FIX")
	}
	orders := a.unfinished + strings.ReplaceAll(prompt, " ;; ", "\n") + "\n"
	a.unfinished, a.refused = "", false
	for line := range strings.Lines(orders) {
		if a.refused {
			a.unfinished += line
			continue
		}
		order, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		if name, later, _ := strings.Cut(rest, " "); order == "once" && isFirstTime(name) {
			order, rest, _ = strings.Cut(later, " ")
		}
		if answer, ends := a.ending(order, rest); ends {
			return answer
		}
		a.obey(order, rest)
		if answer, ends := a.mishap(strings.TrimSpace(line)); ends {
			return answer
		}
	}
	if a.cost > 0 {
		return object{"result": object{"stopReason": "end_turn", "usage": object{"inputTokens": 100, "outputTokens": 10, "totalTokens": 110}}}
	}
	return stop("end_turn")
}

func (a *agent) obey(order, rest string) {
	switch order {
	case "say":
		a.say(strings.NewReplacer(`\n`, "\n", `\e`, "\x1b").Replace(rest) + "\n")
	case "spell":
		for _, r := range os.ExpandEnv(rest) + "\n" {
			a.say(string(r))
		}
	case "write":
		name, text, _ := strings.Cut(rest, " ")
		path, err := filepath.Abs(name)
		must(err)
		if a.permitted(object{"title": "Write " + name, "kind": "edit", "locations": []object{{"path": path}}}) {
			a.report(a.call("fs/write_text_file", object{"path": path, "content": text + "\n"}))
		}
	case "read":
		path, err := filepath.Abs(rest)
		must(err)
		a.report(a.call("fs/read_text_file", object{"path": path}))
	case "run":
		if a.permitted(object{"title": "Shell", "kind": "execute", "rawInput": object{"command": rest}}) {
			a.obey("sh", rest)
		}
	case "execute":
		a.execute(rest)
	case "edit":
		words := strings.Fields(rest)
		a.edit(words[0], words[1], words[2])
	case "plan":
		a.plan(rest)
	case "sh":
		out, _ := exec.Command("sh", "-c", rest).CombinedOutput()
		a.say(string(out))
	case "quietly":
		must(exec.Command("sh", "-c", rest).Run())
	case "update":
		var update object
		must(json.Unmarshal([]byte(rest), &update))
		a.update(update)
	case "tool":
		name, arguments, _ := strings.Cut(rest, " ")
		a.useTool(name, arguments)
	case "burst":
		n, err := strconv.Atoi(rest)
		must(err)
		for i := range n {
			a.say(fmt.Sprintf("line %d\n", i+1))
		}
	case "huge":
		a.call("fs/write_text_file", object{"path": "huge", "content": strings.Repeat("x", 11<<20)})
	case "deaf":
		<-a.replies
	case "crash":
		fmt.Fprintln(os.Stderr, "testagent: out of luck")
		os.Exit(7)
	case "spend":
		a.spend(rest)
	case "about":
		a.say(fmt.Sprintf("model=%s mode=%s began=%s\n", a.settings["model"], a.settings["mode"], a.settings["began"]))
	}
}

func (a *agent) report(reply message) {
	if reply.Error != nil {
		a.say("error: " + reply.Error.Message + "\n")
	}
	a.say(reply.Result.Content)
}

// permitted describes the call first and then asks by its id alone, as real agents do.
func (a *agent) permitted(call object) bool {
	if !*oneID {
		a.calls++
	}
	call["sessionUpdate"], call["toolCallId"] = "tool_call", fmt.Sprint("call-", a.calls)
	a.update(call)
	reply := a.call("session/request_permission", object{
		"toolCall": object{"toolCallId": call["toolCallId"]},
		"options":  []object{{"optionId": "no", "name": "No", "kind": "reject_once"}, {"optionId": "yes", "name": "Yes", "kind": "allow_once"}},
	})
	if a.refused = *sulks && reply.Result.Outcome.OptionID != "yes"; !*sulks && reply.Result.Outcome.OptionID != "yes" {
		a.say("not permitted\n")
	}
	return reply.Result.Outcome.OptionID == "yes"
}
