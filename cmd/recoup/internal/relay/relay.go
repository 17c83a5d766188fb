// Package relay stands between an editor and an agent, and passes ACP through
// unchanged. Until there is a session it remembers what the editor has said, so
// that an agent whose tree turns out damaged can be replaced unnoticed.
package relay

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"strings"
	"time"

	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/host/npmruntime"
	"github.com/recoup/recoup/internal/model/apierr"
)

// Relay serves one editor.
type Relay struct {
	procs          *proc.Supervisor
	editor         *editor
	stdout, stderr io.Writer
	// answered has the ids of the editor's calls that have had their reply.
	answered map[string]bool
	// wait is set once an agent has been kept.
	wait func() (exitCode int, err error)
}

// New returns a relay for an editor's streams.
func New(procs *proc.Supervisor, stdin io.Reader, stdout, stderr io.Writer) *Relay {
	return &Relay{procs: procs, editor: newEditor(stdin), stdout: stdout, stderr: stderr, answered: map[string]bool{}}
}

type message struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Error  *struct {
		Code int `json:"code"`
	} `json:"error"`
}

func parse(line []byte) (m message) {
	_ = json.Unmarshal(line, &m) // What is not JSON-RPC is passed on all the same.
	return m
}

const (
	codeAuthRequired = -32000
	linger           = 30 * time.Second
)

// Start runs an agent until it has a session or has ended. healable says whether
// an error that it answers with is worth a new start, and is otherwise passed on.
func (r *Relay) Start(ctx context.Context, spec proc.Spec, healable func(output []byte) bool) error {
	c, err := r.startChild(ctx, spec)
	if err != nil {
		return &npmruntime.Crash{Output: []byte(err.Error()), Err: apierr.Fault(apierr.RuntimeStartup, nil, "the agent cannot be run: %v", err)}
	}
	crash := func(reply []byte) error {
		c.stop()
		state, _ := c.process.Wait()
		return &npmruntime.Crash{
			Output: append(c.stderr.kept.Bytes(), reply...),
			Err:    apierr.Fault(apierr.RuntimeStartup, c.stderr.unseen(), "the agent did not start: it ended with %v", state),
		}
	}
	for kept := false; !kept; {
		line, readErr := c.stdout.ReadBytes('\n')
		m := parse(line)
		isReply := m.ID != nil && m.Method == ""
		switch {
		case isReply && m.Error != nil && m.Error.Code != codeAuthRequired && r.editor.canRepeat() && healable(append(c.stderr.kept.Bytes(), line...)):
			return crash(line)
		case isReply && r.answered[string(m.ID)]:
			continue
		case isReply:
			r.answered[string(m.ID)] = true
			kept = m.Error == nil && strings.HasPrefix(r.editor.methodOf(m.ID), "session/") && r.editor.methodOf(m.ID) != "session/list"
			c.stderr.release()
		}
		if _, err := r.stdout.Write(line); err != nil {
			c.stop()
			return err
		}
		if readErr != nil {
			if state, err := c.process.Wait(); r.editor.canRepeat() && ctx.Err() == nil && (err != nil || !state.Success()) {
				return crash(nil)
			}
			break
		}
	}
	r.editor.forget()
	c.stderr.release()
	r.wait = func() (int, error) {
		defer c.stop()
		if _, err := io.Copy(r.stdout, c.stdout); err != nil {
			return 0, err
		}
		state, err := c.process.Wait()
		return state.ExitCode(), err
	}
	return nil
}

// Wait passes on the rest, and returns the agent's exit code. It follows a Start that succeeded.
func (r *Relay) Wait() (int, error) { return r.wait() }

// child is one agent process, with the editor's words flowing to it.
type child struct {
	process *proc.Process
	stdout  *bufio.Reader
	stderr  *heldStderr
	// stop returns when the process and all that it started are gone.
	stop func()
}

func (r *Relay) startChild(ctx context.Context, spec proc.Spec) (*child, error) {
	ctx, kill := context.WithCancel(ctx)
	c := &child{stderr: newHeldStderr(r.stderr)}
	spec.Stderr = c.stderr
	process, stdinW, stdoutR, err := r.procs.StartPiped(ctx, spec)
	if err != nil {
		kill()
		return nil, err
	}
	c.process, c.stdout = process, bufio.NewReader(stdoutR)
	fed := make(chan struct{})
	go func() {
		defer close(fed)
		r.editor.feed(ctx, stdinW)
		stdinW.Close()
		// An agent that does not end with its input must not outlive the editor.
		time.AfterFunc(linger, kill)
	}()
	c.stop = func() {
		kill()
		<-c.process.Done()
		<-fed
		stdoutR.Close()
	}
	return c, nil
}
