package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/host/npmruntime"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/agents"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
	"github.com/recoup/recoup/internal/model/ports"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	"github.com/recoup/recoup/services/executor/internal/agent"
	"github.com/recoup/recoup/services/executor/internal/repoint"
)

// handshakeTimeout is apart from the install's. It covers a long replay.
const handshakeTimeout = 2 * time.Minute

// open makes sure that the agent runs in the right directory, and has the conversation.
func (s *session) open(ctx context.Context, op *operation.Op, spec *executorv1.Session) (err error) {
	if !filepath.IsAbs(spec.GetDirectory()) {
		return apierr.Invalid("the session's directory must be an absolute path")
	}
	dir, err := repoint.Directory(spec.GetScratch(), spec.GetDirectory())
	if err != nil {
		return err
	}
	dir, err = paths.Canonical(dir)
	// A directory that was deleted and made again is another, under the old name.
	info, statErr := os.Stat(dir)
	if err := errors.Join(err, statErr); err != nil {
		return err
	}
	keepsAgent := s.running() && dir == s.dir && os.SameFile(info, s.dirInfo) && proto.Equal(spec.GetAgent(), s.asked)
	if s.spare != nil {
		keepsAgent = s.takeOverSpare(op, spec, keepsAgent)
	}
	if keepsAgent {
		return nil
	}
	s.stopAgent()
	s.sawNoBranch = false
	s.server.makeRoom()
	s.dir, s.dirInfo, s.tools, s.asked = dir, info, nil, spec.GetAgent()
	if mcp := s.server.MCP; mcp != nil && spec.GetOfferTools() {
		s.tools = slices.Concat(mcp, []string{"--task", spec.GetId()})
	}
	if s.profile, err = agents.Resolve(spec.GetAgent()); err != nil {
		return err
	}
	if s.memory, err = loadMemory(s.path); err != nil {
		return err
	}
	move := repoint.Into(spec.GetScratch()).WithHome(op.Env)
	if line := s.profile.GetCommandLine(); line != "" {
		s.profile.Program = &commonv1.Agent_CommandLine{CommandLine: move.Text(line)}
	}
	s.profile.Args = move.Each(s.profile.GetArgs())
	env := move.Env(agents.Environment(s.profile, op.Env))
	if spec.GetScratch() != nil {
		env = ports.With(env, s.server.Ports.Lend())
	}
	// A fixer's session has no layout.
	l, _ := s.server.layouts.Find(spec.GetId())
	if file := cmp.Or(l.GitConfig, spec.GetGitConfig()); file != "" {
		env = git.WithConfigFile(env, file)
	}
	s.env.Store(&env)
	if err := s.launch(ctx, op, env); err != nil {
		return err
	}
	a := s.agent.Load()
	ctx, cancel := withHandshakeLimit(ctx)
	defer cancel()
	if err := s.configure(ctx, op, a); err != nil {
		a.Stop()
		return s.startFault(a, err)
	}
	return nil
}

// warnOfGate tells of a slip in the gate before a whole turn is spent. It is no failure: the agent may yet install the program.
func warnOfGate(op *operation.Op, spec *executorv1.Session) {
	if spec.GetGateDirectory() == "" {
		return
	}
	for _, program := range commands.LeadingPrograms(spec.GetGate()) {
		if _, err := op.Env.LookPath(program, spec.GetGateDirectory()); err != nil {
			op.Notef("%s", commands.GateWarning(program, ids.Short(spec.GetId())))
			return
		}
	}
}

func withHandshakeLimit(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, handshakeTimeout, fmt.Errorf("it did not answer in %v", handshakeTimeout))
}

// launch leaves an agent running that has a conversation open.
func (s *session) launch(ctx context.Context, op *operation.Op, env environ.Env) error {
	if s.profile.GetNpmPackage() == "" {
		err := s.start(ctx, proc.Shell(s.profile.GetCommandLine()), env)
		if crash, ok := errors.AsType[*npmruntime.Crash](err); ok {
			return crash.Err
		}
		return err
	}
	pkg, err := agents.ParsePackage(s.profile.GetNpmPackage())
	if err != nil {
		return err
	}
	release, err := s.server.runtimes.Start(ctx, npmruntime.Request{Package: pkg, Env: env, Report: op, Prepared: s.server.takePreparation(op.Owner), Run: func(p npmruntime.Program) error {
		return s.start(ctx, append([]string{p.Path}, s.profile.GetArgs()...), p.Env)
	}})
	if err == nil {
		s.agent.Load().AfterExit(release)
	}
	return err
}

// start runs one agent process up to its conversation. If that fails, the process is gone.
func (s *session) start(ctx context.Context, argv []string, env environ.Env) error {
	a, err := s.process(proc.Spec{Argv: argv, Dir: s.dir, Env: env})
	if err != nil {
		return &npmruntime.Crash{Output: []byte(err.Error()), Err: apierr.Fault(apierr.RuntimeStartup, nil, "the agent cannot be run: %v", err)}
	}
	s.agent.Store(a)
	ctx, cancel := withHandshakeLimit(ctx)
	defer cancel()
	if err = s.handshake(ctx, a); err == nil {
		return nil
	}
	a.Stop()
	fault := s.startFault(a, err)
	if apierr.FaultOf(fault).GetCategory() != apierr.RuntimeStartup {
		return fault
	}
	return &npmruntime.Crash{Output: append(a.Stderr(), agent.Explain(err)...), Err: fault}
}

func (s *session) process(spec proc.Spec) (*agent.Agent, error) {
	if a := s.takeEarly(spec); a != nil {
		return a, nil
	}
	return agent.Start(s.server.host.Processes, spec, client{s})
}

func (s *session) handshake(ctx context.Context, a *agent.Agent) (err error) {
	if err := a.Initialize(ctx, !agents.Has(s.profile, agents.OwnFileAccess)); err != nil {
		return err
	}
	s.replay.take()
	// A load in another directory may succeed and still work in the old one.
	staysPut := s.memory.Directory == s.dir || agents.Has(s.profile, agents.MovesOnLoad)
	if s.memory.AgentSession != "" && !s.takesOver() && staysPut && a.CanLoad() {
		s.conversation, err = a.LoadSession(ctx, s.memory.AgentSession, s.dir, s.tools)
		s.needsRecap, s.cost = false, s.memory.Cost
		if err == nil || !a.Alive() || agent.NeedsLogin(err) {
			return err
		}
	}
	s.needsRecap, s.cost = true, 0
	s.conversation, err = a.NewSession(ctx, s.dir, s.tools)
	return err
}

// takesOver reports whether the conversation so far was another agent's.
func (s *session) takesOver() bool {
	return s.memory.Program != "" && s.memory.Program != programOf(s.asked)
}

func (s *session) configure(ctx context.Context, op *operation.Op, a *agent.Agent) error {
	// Agents forget both of these in a load.
	model := s.conversation.Model()
	if err := model.Choose(ctx, s.profile.GetModel()); err != nil {
		return err
	}
	if err := s.conversation.Mode().Choose(ctx, s.profile.GetMode()); err != nil {
		return err
	}
	s.opened = &executorv1.OpenedSession{Running: true, AgentInfo: op.Redactor.String(a.Info()), Model: op.Redactor.String(model.Current)}

	note := "Started the agent"
	if a.Info() != "" {
		note += " " + a.Info()
	}
	if model.Current != "" {
		note += ", with the model " + model.Current
	}
	switch {
	case !s.needsRecap:
		note += ". It has loaded the conversation"
	case s.takesOver() && len(s.memory.History) > 0:
		note += ". It takes over, and will be given a record of the conversation and the changes"
	case s.memory.Abandoned && len(s.memory.History) > 0:
		note += ". It is in a new session, and will be given a record of the last"
	case len(s.memory.History) > 0:
		note += ". It could not load the conversation, so it will be given a record of it"
	}
	op.Notef("%s.", note)
	return nil
}
