package session

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coder/acp-go-sdk"

	"github.com/recoup/recoup/internal/agents"
	"github.com/recoup/recoup/internal/apierr"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/paths"
	"github.com/recoup/recoup/internal/proc"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	"github.com/recoup/recoup/services/executor/internal/agent"
	"github.com/recoup/recoup/services/executor/internal/repoint"
)

// handshakeTimeout is apart from the install's. It covers a long replay.
const handshakeTimeout = 2 * time.Minute

type session struct {
	server    *Server
	path      string
	questions questions
	agent     atomic.Pointer[agent.Agent]
	turn      atomic.Pointer[turn]

	// inUse is held by the one operation that may touch the fields below.
	inUse        chan struct{}
	profile      *commonv1.Agent
	dir          string
	memory       memory
	conversation *agent.Session
	needsRecap   bool
	opened       *executorv1.OpenedSession
}

func newSession(server *Server, path string) *session {
	return &session{server: server, path: path, inUse: make(chan struct{}, 1)}
}

func (s *session) stopAgent() {
	if a := s.agent.Load(); a != nil {
		a.Stop()
	}
}

// open makes sure that the agent runs and has the conversation.
func (s *session) open(ctx context.Context, op *operation.Op, spec *executorv1.Session) (err error) {
	if a := s.agent.Load(); a != nil && a.Alive() {
		return nil
	}
	s.stopAgent()
	if s.profile, err = agents.Resolve(spec.GetAgent()); err != nil {
		return err
	}
	if !filepath.IsAbs(spec.GetDirectory()) {
		return apierr.Invalid("the session's directory must be an absolute path")
	}
	move := repoint.Into(spec.GetScratch())
	if s.dir, err = paths.Canonical(move.Text(spec.GetDirectory())); err != nil {
		return err
	}
	if s.memory, err = loadMemory(s.path); err != nil {
		return err
	}
	a, err := s.startAgent(ctx, op, move)
	if err != nil {
		return err
	}
	s.agent.Store(a)

	ctx, cancel := context.WithTimeoutCause(ctx, handshakeTimeout, fmt.Errorf("it did not answer in %v", handshakeTimeout))
	defer cancel()
	if err := s.handshake(ctx, op, a); err != nil {
		a.Stop()
		return s.fault(a, err, apierr.RuntimeStartup, "did not start")
	}
	return nil
}

func (s *session) startAgent(ctx context.Context, op *operation.Op, move repoint.Move) (*agent.Agent, error) {
	argv := proc.Shell(s.profile.GetCommandLine())
	if spec := s.profile.GetNpmPackage(); spec != "" {
		pkg, err := agents.ParsePackage(spec)
		if err != nil {
			return nil, err
		}
		bin, err := s.server.runtimes.Install(ctx, op.Env, pkg, op.Notef)
		if err != nil {
			return nil, err
		}
		argv = append([]string{bin}, s.profile.GetArgs()...)
	}
	env := move.Env(agents.Environment(s.profile, op.Env))
	a, err := agent.Start(s.server.host.Processes, proc.Spec{Argv: argv, Dir: s.dir, Env: env}, client{s})
	if errors.Is(err, exec.ErrNotFound) {
		return nil, apierr.Fault(apierr.RuntimeStartup, nil, "the agent's program %s is missing; remove its tree from npm's cache and try again", argv[0])
	}
	return a, err
}

func (s *session) handshake(ctx context.Context, op *operation.Op, a *agent.Agent) (err error) {
	if err := a.Initialize(ctx, !agents.Has(s.profile, agents.OwnFileAccess)); err != nil {
		return err
	}
	// A load in another directory may succeed and still work in the old one.
	loaded := false
	if s.memory.AgentSession != "" && s.memory.Directory == s.dir && a.CanLoad() {
		s.conversation, err = a.LoadSession(ctx, s.memory.AgentSession, s.dir)
		if loaded = err == nil; !loaded && (!a.Alive() || agent.NeedsLogin(err)) {
			return err
		}
	}
	if s.needsRecap = !loaded; s.needsRecap {
		if s.conversation, err = a.NewSession(ctx, s.dir); err != nil {
			return err
		}
	}
	// Agents forget both of these in a load.
	model := s.conversation.Model()
	if err := model.Choose(ctx, s.profile.GetModel()); err != nil {
		return err
	}
	if err := s.conversation.Mode().Choose(ctx, s.profile.GetMode()); err != nil {
		return err
	}
	s.opened = &executorv1.OpenedSession{AgentInfo: op.Redactor.String(a.Info()), Model: op.Redactor.String(model.Current)}

	note := "Started the agent"
	if a.Info() != "" {
		note += " " + a.Info()
	}
	if model.Current != "" {
		note += ", with the model " + model.Current
	}
	switch {
	case loaded:
		note += ". It has loaded the conversation"
	case len(s.memory.History) > 0:
		note += ". It could not load the conversation, so it will be given a record of it"
	}
	op.Notef("%s.", note)
	return nil
}

// fault says why a call to the agent failed, once the agent has been stopped.
func (s *session) fault(a *agent.Agent, err error, otherwise commonv1.FailureCategory, failedTo string) error {
	if agent.NeedsLogin(err) {
		hint := s.profile.GetLoginHint()
		if methods := a.LoginMethods(); hint == "" && len(methods) > 0 {
			hint = "It offers: " + strings.Join(methods, "; ") + "."
		} else if hint == "" {
			hint = "Log in with the agent's own command, or set its API key."
		}
		return apierr.Fault(apierr.AgentAuthRequired, []byte(agent.Explain(err)), "the agent needs a login. %s", hint)
	}
	if missing, ok := errors.AsType[*agent.NoSuchChoiceError](err); ok {
		category := apierr.Generic
		if missing.Noun == string(acp.SessionConfigOptionCategoryModel) {
			category = apierr.ModelUnavailable
		}
		var all []byte
		if len(missing.Error()) > 400 { // The message would be cut short.
			all = []byte(strings.Join(missing.Choices, "\n"))
		}
		return apierr.Fault(category, all, "%v", missing)
	}
	return apierr.Fault(otherwise, a.Stderr(), "the agent %s: %s", failedTo, agent.Explain(err))
}

var errInterrupted = apierr.Fault(apierr.TurnInterrupted, nil,
	"the host stopped during the turn, and the prompt was not sent again; the agent's changes so far are kept, so send a prompt to go on")

// prompt runs one turn.
func (s *session) prompt(ctx context.Context, op *operation.Op, spec *executorv1.Session, text string) (*executorv1.TurnResult, error) {
	text = repoint.Into(spec.GetScratch()).Text(text)
	recap := ""
	if s.needsRecap {
		recap, s.needsRecap = s.memory.recap(), false
	}
	before := s.memory
	before.History = slices.Clone(before.History)
	s.memory.AgentSession, s.memory.Directory = s.conversation.ID(), s.dir
	s.memory.add(fromUser, op.Redactor.String(text))
	if err := s.memory.save(s.path); err != nil {
		return nil, err
	}
	if err := op.PassPointOfNoReturn(errInterrupted); err != nil {
		return nil, err
	}

	t := newTurn(ctx, op, spec, s.dir, s.memory.Granted)
	t.titleIsCommand = agents.Has(s.profile, agents.TitleIsCommand)
	s.turn.Store(t)
	stop, err := t.converse(ctx, s.conversation, recap+text)
	s.turn.Store(nil)
	reply, granted := t.end()

	s.memory.Granted = granted
	s.memory.add(fromAgent, reply)
	if agent.NeedsLogin(err) {
		s.memory = before // The agent never took the prompt in.
	}
	if err := s.memory.save(s.path); err != nil {
		s.server.log.WarnContext(ctx, "the agent's reply was not recorded", "error", err)
	}
	if err != nil {
		// The next prompt gets a fresh agent, which has any new credentials.
		s.stopAgent()
		return nil, s.fault(s.agent.Load(), err, apierr.TurnFailed, "failed during its turn")
	}
	switch stop {
	case acp.StopReasonRefusal:
		return nil, apierr.Fault(apierr.TurnFailed, nil, "the agent refused the prompt; reword it and send it again")
	case acp.StopReasonCancelled:
		op.Notef("The agent cut its turn short.")
	case acp.StopReasonMaxTokens, acp.StopReasonMaxTurnRequests:
		op.Notef("The agent stopped at its limit (%s), so its work may be unfinished.", stop)
	}
	return &executorv1.TurnResult{Reply: reply}, nil
}
