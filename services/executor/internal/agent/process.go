// Package agent speaks ACP to one agent process.
package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/acp-go-sdk"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/proc"
)

// Client is what an agent can ask of Recoup.
type Client interface {
	Update(acp.SessionUpdate)
	RequestPermission(context.Context, acp.RequestPermissionRequest) (acp.RequestPermissionResponse, error)
	ReadTextFile(context.Context, acp.ReadTextFileRequest) (acp.ReadTextFileResponse, error)
	WriteTextFile(context.Context, acp.WriteTextFileRequest) (acp.WriteTextFileResponse, error)
}

// Agent is a running agent.
type Agent struct {
	conn    *acp.Connection
	process *proc.Process
	kill    context.CancelFunc
	stderr  *clip.Buffer

	// hungUp is closed, after wireErr is set, when the agent's output has ended.
	hungUp  chan struct{}
	wireErr error

	afterExit atomic.Pointer[func()]

	hello acp.InitializeResponse
}

// Start runs an agent. It lives until Stop, whatever becomes of the caller.
func Start(procs *proc.Supervisor, spec proc.Spec, client Client) (*Agent, error) {
	ctx, kill := context.WithCancel(context.Background())
	a := &Agent{kill: kill, stderr: clip.NewBuffer(0, 32<<10), hungUp: make(chan struct{})}
	a.afterExit.Store(new(func() {}))
	spec.Stderr = a.stderr
	process, stdinW, stdoutR, err := procs.StartPiped(ctx, spec)
	if err != nil {
		kill()
		return nil, err
	}
	a.process = process

	sdkR, sdkW := io.Pipe()
	a.conn = acp.NewConnection(dispatch(client), stdinW, sdkR)
	// The SDK logs raw lines, and those may hold secrets.
	a.conn.SetLogger(slog.New(slog.DiscardHandler))
	go func() {
		a.wireErr = wire{onUpdate: client.Update, noise: a.stderr, sdk: sdkW}.pump(stdoutR)
		close(a.hungUp)
		sdkW.Close()
		stdoutR.Close()
		// An agent that is on its way out gets a moment to leave its own exit code.
		time.AfterFunc(time.Second, kill)
	}()
	go func() {
		<-a.process.Done()
		stdinW.Close()
	}()
	return a, nil
}

// Alive reports whether the agent can still be spoken to.
func (a *Agent) Alive() bool {
	select {
	case <-a.hungUp:
		return false
	default:
		return true
	}
}

// Stop ends the agent and all that it started, and waits for that.
func (a *Agent) Stop() {
	a.kill()
	<-a.process.Done()
	<-a.hungUp
	(*a.afterExit.Load())()
}

// AfterExit has f called once the agent is gone, and before Stop returns.
func (a *Agent) AfterExit(f func()) {
	once := sync.OnceFunc(f)
	a.afterExit.Store(&once)
	go func() {
		<-a.process.Done()
		once()
	}()
}

// Memory returns the bytes that the agent and its children hold, or 0 where that is not known.
func (a *Agent) Memory() int64 { return a.process.Memory() }

// Stderr returns the end of what the agent has printed besides ACP.
func (a *Agent) Stderr() []byte { return a.stderr.Bytes() }

// GoneError means that the agent's connection ended during a call. The SDK
// gives one error for every cause, so the cause is kept here.
type GoneError struct {
	Cause string
}

func (e *GoneError) Error() string { return e.Cause }

// call makes a request. If ctx ends first, the agent is killed: a write to an
// agent that does not read would else block for ever.
func call[R, P any](ctx context.Context, a *Agent, method string, params P) (R, error) {
	defer context.AfterFunc(ctx, a.kill)()
	result, err := acp.SendRequest[R](a.conn, ctx, method, params)
	if err == nil || ctx.Err() != nil {
		return result, context.Cause(ctx)
	}
	// The SDK's own errors are internal ones. A failed write comes just before
	// the output ends, so wait briefly to tell which this is.
	if reply, ok := errors.AsType[*acp.RequestError](err); ok && reply.Code != codeInternal {
		return result, err
	}
	select {
	case <-a.hungUp:
	case <-time.After(250 * time.Millisecond):
		return result, err
	}
	state, waitErr := a.process.Wait()
	if cause := errors.Join(a.wireErr, waitErr); cause != nil {
		return result, &GoneError{cause.Error()}
	}
	return result, &GoneError{fmt.Sprintf("it ended with %v", state)}
}

func dispatch(c Client) acp.MethodHandler {
	return func(ctx context.Context, method string, params json.RawMessage) (any, *acp.RequestError) {
		switch method {
		case acp.ClientMethodSessionRequestPermission:
			return handle(ctx, params, c.RequestPermission)
		case acp.ClientMethodFsReadTextFile:
			return handle(ctx, params, c.ReadTextFile)
		case acp.ClientMethodFsWriteTextFile:
			return handle(ctx, params, c.WriteTextFile)
		}
		return nil, acp.NewMethodNotFound(method)
	}
}

func handle[P, R any](ctx context.Context, raw json.RawMessage, method func(context.Context, P) (R, error)) (any, *acp.RequestError) {
	var params P
	if err := json.Unmarshal(raw, &params); err != nil {
		return nil, acp.NewInvalidParams(err.Error())
	}
	result, err := method(ctx, params)
	if errors.Is(err, os.ErrNotExist) {
		return nil, acp.NewRequestError(codeResourceNotFound, "Resource not found: "+err.Error(), nil)
	} else if err != nil {
		return nil, acp.NewRequestError(codeInternal, err.Error(), nil)
	}
	return result, nil
}
