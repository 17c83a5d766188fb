package drill

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/coder/acp-go-sdk"
)

// revokedVariable holds a key that the scripted agent's provider has revoked.
const revokedVariable = "DRILL_PROVIDER_KEY"

// Agent is the drill's agent. It speaks real ACP, and follows a script where a
// real one would ask a model.
func Agent(ctx context.Context, in io.Reader, out io.Writer) {
	a := &scripted{ready: make(chan struct{})}
	a.conn = acp.NewConnection(a.handle, out, in)
	a.conn.SetLogger(slog.New(slog.DiscardHandler))
	close(a.ready)
	select {
	case <-a.conn.Done():
	case <-ctx.Done():
	}
}

type scripted struct {
	ready chan struct{}
	conn  *acp.Connection
}

const (
	sessionID   = "drill"
	firstPrompt = "Add a discount to total.sh"
	lookAround  = "Where are you, and what did you do before?"
	remembers   = "Before, I worked on the discount."
)

func (a *scripted) handle(ctx context.Context, method string, params json.RawMessage) (any, *acp.RequestError) {
	<-a.ready
	switch method {
	case acp.AgentMethodInitialize:
		return acp.InitializeResponse{ProtocolVersion: acp.ProtocolVersionNumber, AgentInfo: &acp.Implementation{Name: "drill", Version: "(scripted)"}}, nil
	case acp.AgentMethodSessionNew:
		if key := os.Getenv(revokedVariable); key != "" {
			return nil, acp.NewAuthRequired("401: the key " + key + " has been revoked")
		}
		return acp.NewSessionResponse{SessionId: sessionID}, nil
	case acp.AgentMethodSessionPrompt:
		if strings.Contains(string(params), lookAround) {
			return a.describe(ctx, strings.Contains(string(params), firstPrompt))
		}
		// It only knows of its mistake if it has been shown the gate's output.
		say, content := "I will take the discount off the sum.\n", totalWrong
		if strings.Contains(string(params), "FAIL: 200 less 10%") {
			say, content = "The discount is a percentage, and was taken off as an amount.\n", totalRight
		}
		if err := a.edit(ctx, say, content); err != nil {
			return nil, acp.NewInternalError(err.Error())
		}
		return acp.PromptResponse{StopReason: acp.StopReasonEndTurn}, nil
	}
	return nil, acp.NewMethodNotFound(method)
}

// describe says what this process can see, and what it has been told.
func (a *scripted) describe(ctx context.Context, toldOfFirstTurn bool) (any, *acp.RequestError) {
	dir, err := os.Getwd()
	names, globErr := filepath.Glob("[a-z]*")
	say := fmt.Sprintf("I am in %s, and see %s.\n", filepath.Base(dir), strings.Join(names, ", "))
	if toldOfFirstTurn {
		say += remembers + "\n"
	}
	update := acp.SessionNotification{SessionId: sessionID, Update: acp.UpdateAgentMessageText(say)}
	if err := errors.Join(err, globErr, a.conn.SendNotification(ctx, acp.ClientMethodSessionUpdate, update)); err != nil {
		return nil, acp.NewInternalError(err.Error())
	}
	return acp.PromptResponse{StopReason: acp.StopReasonEndTurn}, nil
}

func (a *scripted) edit(ctx context.Context, say, content string) error {
	path, err := filepath.Abs(totalFile)
	if err != nil {
		return err
	}
	for _, update := range []acp.SessionUpdate{acp.UpdateAgentMessageText(say), acp.StartEditToolCall("edit", "Edit "+totalFile, path, content)} {
		if err := a.conn.SendNotification(ctx, acp.ClientMethodSessionUpdate, acp.SessionNotification{SessionId: sessionID, Update: update}); err != nil {
			return err
		}
	}
	permission, err := acp.SendRequest[acp.RequestPermissionResponse](a.conn, ctx, acp.ClientMethodSessionRequestPermission, acp.RequestPermissionRequest{
		SessionId: sessionID, ToolCall: acp.ToolCallUpdate{ToolCallId: "edit"},
		Options: []acp.PermissionOption{{OptionId: "yes", Name: "Allow", Kind: acp.PermissionOptionKindAllowOnce}},
	})
	if err != nil || permission.Outcome.Selected == nil {
		return err
	}
	return a.conn.SendRequestNoResult(ctx, acp.ClientMethodFsWriteTextFile, acp.WriteTextFileRequest{SessionId: sessionID, Path: path, Content: content})
}
