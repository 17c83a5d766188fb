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
	"time"

	"github.com/coder/acp-go-sdk"

	"github.com/recoup/recoup/internal/base/environ"
)

const (
	// revokedVariable holds a key that the scripted agent's provider has revoked.
	revokedVariable = "DRILL_PROVIDER_KEY"
	// scratchVariable names the folder under which the scripted agent may destroy work.
	scratchVariable = "DRILL_SCRATCH"
)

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
	exactPrompt = "Take DISCOUNT per cent off the sum in total.sh"
	tidyUp      = "Tidy up"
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
		return a.turn(ctx, string(params))
	}
	return nil, acp.NewMethodNotFound(method)
}

func (a *scripted) turn(ctx context.Context, prompt string) (any, *acp.RequestError) {
	if log := os.Getenv(limitedVariable); log != "" {
		admitted, err := requestLog(log).admit(time.Now())
		if err != nil {
			return nil, acp.NewInternalError(err.Error())
		}
		if !admitted {
			return nil, acp.NewInternalError(map[string]string{"errorKind": "rate_limit"})
		}
	}
	if err := a.work(ctx, prompt); err != nil {
		return nil, acp.NewInternalError(err.Error())
	}
	return acp.PromptResponse{StopReason: acp.StopReasonEndTurn}, nil
}

func (a *scripted) work(ctx context.Context, prompt string) error {
	total, _ := os.ReadFile(totalFile) // In a task's root there is none.
	switch {
	case strings.Contains(prompt, lookAround):
		return a.describe(ctx, strings.Contains(prompt, firstPrompt))
	case strings.Contains(prompt, tidyUp):
		return a.wipe(ctx)
	case strings.Contains(string(total), "<<<<<<<"):
		return a.edit(ctx, "One side takes off a discount, and the other adds shipping. I will keep both.\n", totalWithBoth)
	case strings.Contains(prompt, exactPrompt):
		return a.edit(ctx, "I will take that share off the sum.\n", totalRight)
	case strings.Contains(prompt, "FAIL: 200 less 10%"):
		// It only knows of its mistake if it has been shown the gate's output.
		return a.edit(ctx, "The discount is a percentage, and was taken off as an amount.\n", totalRight)
	}
	return a.edit(ctx, "I will take the discount off the sum.\n", totalWrong)
}

func (a *scripted) say(ctx context.Context, text string) error {
	return a.conn.SendNotification(ctx, acp.ClientMethodSessionUpdate, acp.SessionNotification{SessionId: sessionID, Update: acp.UpdateAgentMessageText(text)})
}

// wipe throws away all that is uncommitted, without asking.
func (a *scripted) wipe(ctx context.Context) error {
	// The agent's command is hidden, but can be run by hand. It must then harm no repository.
	dir, err := os.Getwd()
	if scratch := os.Getenv(scratchVariable); err != nil || scratch == "" || !strings.HasPrefix(dir, scratch+string(filepath.Separator)) {
		return errors.Join(err, errors.New("this is not a worktree of the drill's"))
	}
	return errors.Join(
		a.say(ctx, "I will start afresh, with git reset --hard and git clean.\n"),
		environ.Command(ctx, "git", "--git-dir=.git", "--work-tree=.", "reset", "--quiet", "--hard").Run(),
		environ.Command(ctx, "git", "--git-dir=.git", "--work-tree=.", "clean", "--quiet", "--force").Run(),
	)
}

// describe says what this process can see, and what it has been told.
func (a *scripted) describe(ctx context.Context, toldOfFirstTurn bool) error {
	dir, err := os.Getwd()
	names, globErr := filepath.Glob("[a-z]*")
	say := fmt.Sprintf("I am in %s, and see %s.\n", filepath.Base(dir), strings.Join(names, ", "))
	if toldOfFirstTurn {
		say += remembers + "\n"
	}
	return errors.Join(err, globErr, a.say(ctx, say))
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
