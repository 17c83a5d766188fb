package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// These orders report their calls from start to end, as Claude does.

func (a *agent) endCall(id any, succeeded bool, fields object) {
	fields["sessionUpdate"], fields["toolCallId"], fields["status"] = "tool_call_update", id, "failed"
	if succeeded {
		fields["status"] = "completed"
	}
	a.update(fields)
}

func (a *agent) execute(command string) {
	command = strings.ReplaceAll(command, "$PWD", os.Getenv("PWD"))
	call := object{"title": command, "kind": "execute", "rawInput": object{"command": command}}
	if !a.permitted(call) {
		a.endCall(call["toolCallId"], false, object{})
		return
	}
	cmd := exec.Command("sh", "-c", command)
	out, err := cmd.CombinedOutput()
	a.endCall(call["toolCallId"], err == nil, object{"_meta": object{
		"terminal_output": object{"data": string(out)},
		"terminal_exit":   object{"exit_code": cmd.ProcessState.ExitCode()},
	}})
}

func (a *agent) edit(name, from, to string) {
	path, err := filepath.Abs(name)
	must(err)
	old, _ := os.ReadFile(path) // A file that is not there is empty.
	changed := strings.Replace(string(old), from, to, 1)
	call := object{"title": "Edit " + path, "kind": "edit", "content": []object{{"type": "diff", "path": path, "oldText": string(old), "newText": changed}}}
	isPermitted := a.permitted(call)
	if isPermitted {
		must(os.WriteFile(path, []byte(changed), 0o644))
	}
	a.endCall(call["toolCallId"], isPermitted, object{})
}

// plan takes steps apart at "|". One that begins with "x " is done, and with "> " under way.
func (a *agent) plan(steps string) {
	var entries []object
	for step := range strings.SplitSeq(steps, "|") {
		status := "pending"
		for mark, marked := range map[string]string{"x ": "completed", "> ": "in_progress"} {
			if text, ok := strings.CutPrefix(step, mark); ok {
				step, status = text, marked
			}
		}
		entries = append(entries, object{"content": step, "priority": "medium", "status": status})
	}
	a.update(object{"sessionUpdate": "plan", "entries": entries})
}
