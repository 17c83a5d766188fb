package git

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
)

// traceEvent is the part of an event of git's trace2 format that tells of a child process.
type traceEvent struct {
	Event string `json:"event"`
	// Session has a slash in it for a git that another git has started, as through a hook.
	Session string `json:"sid"`
	ChildID int    `json:"child_id"`
	Hook    string `json:"hook_name"`
	Code    int    `json:"code"`
}

// FindFailedHook calls run, which runs one command with the Git that it is given. If that
// fails, it returns the name of the last hook that failed in it, or "". Git prints what a
// hook printed and nothing of its own, so only its trace can tell.
func (g Git) FindFailedHook(run func(Git) error) (hook string, err error) {
	trace, traceErr := g.procs.CreateTemp("git-trace")
	if traceErr != nil {
		return "", run(g) // The command matters more than the diagnosis.
	}
	defer os.Remove(trace.Name())
	defer trace.Close()
	if err = run(g.With("GIT_TRACE2_EVENT="+trace.Name(), "GIT_TRACE2_PARENT_SID=")); err == nil {
		return "", nil
	}

	exit, ok := errors.AsType[*ExitError](err)
	if !ok {
		return "", err
	}
	hooks := map[int]string{}
	for events := json.NewDecoder(trace); ; {
		var e traceEvent
		if events.Decode(&e) != nil {
			return hook, err
		}
		switch {
		case strings.Contains(e.Session, "/"):
		case e.Event == "child_start":
			hooks[e.ChildID] = e.Hook
			exit.hooksRan = exit.hooksRan || e.Hook != ""
		case e.Event == "child_exit" && e.Code != 0 && hooks[e.ChildID] != "":
			hook = hooks[e.ChildID]
		}
	}
}
