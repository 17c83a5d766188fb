package session

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/host/fingerprint"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/agents"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	"github.com/recoup/recoup/services/executor/internal/agent"
)

// earlyStart is an agent that was started while its worktree was checked out, and has no conversation yet.
// It only saves time, so its failures are dropped: the usual start meets them too, and heals or reports them.
type earlyStart struct {
	agent      *agent.Agent
	spec       proc.Spec
	firstFiles fingerprint.Sum
	// taken is closed once the session has it.
	taken chan struct{}
}

// StartAgentEarly implements SessionService.
func (s *Server) StartAgentEarly(ctx context.Context, req *executorv1.StartAgentEarlyRequest) (*executorv1.StartAgentEarlyResponse, error) {
	resp := new(executorv1.StartAgentEarlyResponse)
	profile, err := agents.Resolve(req.GetSession().GetAgent())
	// On a host with a limit, the task has yet to be given its place.
	if err != nil || s.MaxAgents > 0 {
		return resp, err
	}
	se, err := s.session(req.GetSession().GetId())
	if err != nil {
		return nil, err
	}
	_, err = s.host.Operations.Start(ctx, req.GetOperation(), func(ctx context.Context, op *operation.Op) (proto.Message, error) {
		if spec, isInstalled := s.earlySpec(ctx, op, profile, req.GetSession()); isInstalled {
			se.runEarly(ctx, spec, profile)
		}
		return resp, nil
	})
	return resp, err
}

// earlySpec returns the process that the session's usual start would run, once its program is installed.
func (s *Server) earlySpec(ctx context.Context, op *operation.Op, profile *commonv1.Agent, session *executorv1.Session) (_ proc.Spec, isInstalled bool) {
	spec := proc.Spec{Dir: session.GetDirectory(), Env: git.WithConfigFile(agents.Environment(profile, op.Env), session.GetGitConfig())}
	if profile.GetNpmPackage() == "" {
		spec.Argv = proc.Shell(profile.GetCommandLine())
		return spec, true
	}
	s.mu.Lock()
	preparation := s.preparations[op.Owner]
	s.mu.Unlock()
	program, isInstalled := preparation.Program(ctx, spec.Env)
	spec.Argv, spec.Env = append([]string{program.Path}, profile.GetArgs()...), program.Env
	return spec, isInstalled
}

// runEarly starts an agent, and keeps it until the session takes it or ctx ends.
func (s *session) runEarly(ctx context.Context, spec proc.Spec, profile *commonv1.Agent) {
	early := s.startEarly(ctx, spec, profile)
	if early == nil {
		return
	}
	select {
	case <-early.taken:
	case <-ctx.Done():
		if s.early.CompareAndSwap(early, nil) {
			early.agent.Stop()
		}
	}
}

// startEarly returns nil if the agent fails, or if the usual start has come first.
func (s *session) startEarly(ctx context.Context, spec proc.Spec, profile *commonv1.Agent) *earlyStart {
	select {
	case s.inUse <- struct{}{}:
		defer func() { <-s.inUse }()
	default:
		return nil
	}
	if s.running() || s.early.Load() != nil {
		return nil
	}
	early := &earlyStart{spec: spec, firstFiles: firstFiles(spec.Dir), taken: make(chan struct{})}
	var err error
	if early.agent, err = agent.Start(s.server.host.Processes, spec, client{s}); err != nil {
		return nil
	}
	ctx, cancel := withHandshakeLimit(ctx)
	defer cancel()
	if err := early.agent.Initialize(ctx, !agents.Has(profile, agents.OwnFileAccess)); err != nil {
		early.agent.Stop()
		return nil
	}
	s.early.Store(early)
	return early
}

// takeEarly returns the agent that was started early, if it is just what spec would start now. Any other is stopped.
func (s *session) takeEarly(spec proc.Spec) *agent.Agent {
	early := s.early.Swap(nil)
	if early == nil {
		return nil
	}
	close(early.taken)
	isSame := early.spec.Dir == spec.Dir && slices.Equal(early.spec.Argv, spec.Argv) && slices.Equal(early.spec.Env, spec.Env)
	// A link or a submodule among the first files may have been empty when the agent read it.
	if isSame && early.agent.Alive() && early.firstFiles == firstFiles(spec.Dir) {
		return early.agent
	}
	early.agent.Stop()
	return nil
}
