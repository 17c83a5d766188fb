package agent

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/coder/acp-go-sdk"

	"github.com/recoup/recoup/internal/base/failpoint"
	"github.com/recoup/recoup/internal/server/buildinfo"
)

// ACP's error codes.
const (
	codeAuthRequired     = -32000
	codeResourceNotFound = -32002
	codeInternal         = -32603
)

// cancelGrace is how long an agent has to wind up a cancelled turn.
const cancelGrace = 3 * time.Second

// NeedsLogin reports whether the agent refused a call for want of credentials.
// Some do so at session/new, and others not before the first prompt.
func NeedsLogin(err error) bool {
	reply, ok := errors.AsType[*acp.RequestError](err)
	return ok && reply.Code == codeAuthRequired
}

// Explain returns an agent's error in words, where the SDK would print JSON.
func Explain(err error) string {
	reply, ok := errors.AsType[*acp.RequestError](err)
	if !ok {
		return err.Error()
	}
	if len(reply.Data) == 0 || string(reply.Data) == "null" {
		return reply.Message
	}
	return reply.Message + " " + string(reply.Data)
}

// Initialize shakes hands, unless it has done so.
func (a *Agent) Initialize(ctx context.Context, offerFiles bool) (err error) {
	if a.hello.ProtocolVersion == acp.ProtocolVersionNumber {
		return nil
	}
	a.hello, err = call[acp.InitializeResponse](ctx, a, acp.AgentMethodInitialize, acp.InitializeRequest{
		ProtocolVersion: acp.ProtocolVersionNumber,
		ClientInfo:      &acp.Implementation{Name: "recoup", Version: buildinfo.Version()},
		ClientCapabilities: acp.ClientCapabilities{
			Fs: acp.FileSystemCapabilities{ReadTextFile: offerFiles, WriteTextFile: offerFiles},
			// With this, Claude and Codex give a command's output and exit status apart from other text.
			Meta: acp.Meta{"terminal_output": []byte("true")},
		},
	})
	// The SDK accepts any version.
	if err == nil && a.hello.ProtocolVersion != acp.ProtocolVersionNumber {
		err = fmt.Errorf("it speaks ACP version %d, and Recoup speaks version %d", a.hello.ProtocolVersion, acp.ProtocolVersionNumber)
	}
	return err
}

// Info returns the name and version that the agent gave, if any.
func (a *Agent) Info() string {
	if info := a.hello.AgentInfo; info != nil {
		return strings.TrimSpace(info.Name + " " + info.Version)
	}
	return ""
}

// LoginMethods returns the ways to log in, in the agent's own words.
func (a *Agent) LoginMethods() []string {
	var methods []string
	add := func(name string, description *string) {
		if description != nil && *description != "" {
			name += " (" + *description + ")"
		}
		methods = append(methods, name)
	}
	for _, m := range a.hello.AuthMethods {
		if m.Agent != nil {
			add(m.Agent.Name, m.Agent.Description)
		} else if m.Terminal != nil {
			add(m.Terminal.Name, m.Terminal.Description)
		}
	}
	return methods
}

// CanLoad reports whether the agent offers session/load.
func (a *Agent) CanLoad() bool { return a.hello.AgentCapabilities.LoadSession }

// Session is a conversation that the agent has open.
type Session struct {
	agent *Agent
	state sessionState
}

// sessionState is the reply to session/new and session/load. The SDK's own
// types lack models, which left the protocol but which Gemini still speaks.
type sessionState struct {
	ID            acp.SessionId             `json:"sessionId"`
	ConfigOptions []acp.SessionConfigOption `json:"configOptions"`
	Modes         *acp.SessionModeState     `json:"modes"`
	Models        *struct {
		Current   string `json:"currentModelId"`
		Available []struct {
			ID   string `json:"modelId"`
			Name string `json:"name"`
		} `json:"availableModels"`
	} `json:"models"`
}

// mcpServers offers the program in tools, if there is one, as Recoup's MCP server.
func mcpServers(tools []string) []acp.McpServer {
	if len(tools) == 0 {
		return []acp.McpServer{}
	}
	return []acp.McpServer{{Stdio: &acp.McpServerStdio{Name: "recoup", Command: tools[0], Args: tools[1:], Env: []acp.EnvVariable{}}}}
}

// NewSession begins a conversation in dir.
func (a *Agent) NewSession(ctx context.Context, dir string, tools []string) (*Session, error) {
	state, err := call[sessionState](ctx, a, acp.AgentMethodSessionNew, acp.NewSessionRequest{Cwd: dir, McpServers: mcpServers(tools)})
	return &Session{agent: a, state: state}, err
}

// LoadSession brings a conversation back. The agent replays it as updates first.
func (a *Agent) LoadSession(ctx context.Context, id, dir string, tools []string) (*Session, error) {
	state, err := call[sessionState](ctx, a, acp.AgentMethodSessionLoad,
		acp.LoadSessionRequest{SessionId: acp.SessionId(id), Cwd: dir, McpServers: mcpServers(tools)})
	state.ID = acp.SessionId(id)
	return &Session{agent: a, state: state}, err
}

// ID is the agent's own name for the conversation.
func (s *Session) ID() string { return string(s.state.ID) }

// Prompt runs a turn. If ctx ends, the agent is asked to stop, and killed if it does not.
func (s *Session) Prompt(ctx context.Context, text string) (acp.PromptResponse, error) {
	defer failpoint.Around("prompt")()
	patient, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() {
		time.AfterFunc(cancelGrace, giveUp)
		s.Interrupt(patient) // An agent that does not listen is killed after the grace.
	})()
	resp, err := call[acp.PromptResponse](patient, s.agent, acp.AgentMethodSessionPrompt,
		acp.PromptRequest{SessionId: s.state.ID, Prompt: []acp.ContentBlock{acp.TextBlock(text)}})
	if ctx.Err() != nil {
		return acp.PromptResponse{Usage: resp.Usage}, context.Cause(ctx)
	}
	return resp, err
}

// Interrupt asks the agent to end the prompt that is under way.
func (s *Session) Interrupt(ctx context.Context) {
	// Ignore the error: if the agent has gone, its prompt says so.
	_ = s.agent.conn.SendNotification(ctx, acp.AgentMethodSessionCancel, acp.CancelNotification{SessionId: s.state.ID})
}
