// Package session holds conversations with agents, across the agent's restarts
// and the executor's.
package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/host"
	"github.com/recoup/recoup/internal/host/npmruntime"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	"github.com/recoup/recoup/services/executor/internal/checkpoint"
	"github.com/recoup/recoup/services/executor/internal/layout"
	"github.com/recoup/recoup/services/executor/internal/porttable"
	"github.com/recoup/recoup/services/executor/internal/rules"
)

// Settings are a host's choices for its agents.
type Settings struct {
	// MaxAgents is zero for no limit.
	MaxAgents int
	// MCP is the command that serves tools to a task's agent, or nil.
	MCP []string
	// Ports has the tasks' ports, and lends others to an agent in a scratch copy.
	Ports *porttable.Table
	// Changes returns what has been done in a workspace, for an agent that takes the work over.
	Changes func(context.Context, *operation.Op, layout.Layout) string
}

// Server implements SessionService.
type Server struct {
	executorv1.UnimplementedSessionServiceServer
	Settings

	dir         string
	host        *host.Host
	runtimes    *npmruntime.Runtimes
	layouts     *layout.Table
	checkpoints *checkpoint.Server
	log         *slog.Logger
	limits      *limits
	rules       *rules.Table

	mu       sync.Mutex
	sessions map[string]*session
	// preparations are by their operation's owner.
	preparations map[string]*npmruntime.Preparation
}

// Open returns a server that keeps conversations in dir.
func Open(dir string, h *host.Host, runtimes *npmruntime.Runtimes, layouts *layout.Table, checkpoints *checkpoint.Server, settings Settings, log *slog.Logger) (*Server, error) {
	allowed, err := rules.Open(filepath.Join(filepath.Dir(dir), "rules.json"))
	if err != nil {
		return nil, err
	}
	return &Server{
		rules: allowed,
		dir:   dir, host: h, runtimes: runtimes, layouts: layouts, checkpoints: checkpoints, Settings: settings, log: log,
		limits:   openLimits(filepath.Join(filepath.Dir(dir), "limits.json")),
		sessions: map[string]*session{}, preparations: map[string]*npmruntime.Preparation{},
	}, os.MkdirAll(dir, 0o700)
}

// Close stops every agent.
func (s *Server) Close() {
	var stops sync.WaitGroup
	s.mu.Lock()
	for _, se := range s.sessions {
		stops.Go(se.stopAgent)
	}
	s.mu.Unlock()
	stops.Wait()
}

func (s *Server) session(id string) (*session, error) {
	if err := ids.Check("the session's id", id); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sessions[id] == nil {
		s.sessions[id] = newSession(s, filepath.Join(s.dir, id+".json"))
	}
	return s.sessions[id], nil
}

// makeRoom stops the agents that have been idle for longest, so that one more fits
// the limit. Their next prompts bring them back.
func (s *Server) makeRoom() {
	if s.MaxAgents == 0 {
		return
	}
	s.mu.Lock()
	running := slices.DeleteFunc(slices.Collect(maps.Values(s.sessions)), func(se *session) bool { return !se.running() })
	s.mu.Unlock()
	slices.SortFunc(running, func(a, b *session) int { return cmp.Compare(a.lastUsed.Load(), b.lastUsed.Load()) })
	excess := len(running) + 1 - s.MaxAgents
	for _, se := range running {
		if excess > 0 && se.stopIfIdle() {
			excess--
		}
	}
}

// Environment returns the variables that a session's agent was last given.
func (s *Server) Environment(id string) (environ.Env, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if se := s.sessions[id]; se != nil && se.env.Load() != nil {
		return *se.env.Load(), nil
	}
	return nil, apierr.New(apierr.NotFound, "the host has not started that session's agent since its own start; send it a prompt first, or name no session")
}

// scope returns what says, at any moment, which files a session's agent may touch.
func (s *Server) scope(spec *executorv1.Session, dir string) func() layout.Layout {
	return func() layout.Layout {
		if l, err := s.layouts.Find(spec.GetId()); err == nil {
			return l
		}
		l := layout.Of(cmp.Or(spec.GetScratch().GetRoot(), dir))
		l.Directory = dir
		return l
	}
}

// with gives work the sole use of a session whose agent is running.
func (s *Server) with(ctx context.Context, op *operation.Op, spec *executorv1.Session, work func(*session) error) error {
	se, err := s.session(spec.GetId())
	if err != nil {
		return err
	}
	release, err := se.acquire(ctx)
	if err != nil {
		return err
	}
	defer release()
	if err := se.open(ctx, op, spec); apierr.Is(err, apierr.Faulted) {
		return apierr.Amend(err, func(f *commonv1.Fault) { f.PromptUnsent = true })
	} else if err != nil {
		return err
	}
	return work(se)
}

// OpenSession implements SessionService.
func (s *Server) OpenSession(req *executorv1.OpenSessionRequest, stream grpc.ServerStreamingServer[executorv1.OpenSessionResponse]) error {
	return operation.Serve(stream.Context(), s.host.Operations, req.GetOperation(),
		func(ctx context.Context, op *operation.Op) (opened *executorv1.OpenedSession, err error) {
			se, err := s.session(req.GetSession().GetId())
			if err != nil || req.GetOnlyIfRunning() && !se.running() {
				return new(executorv1.OpenedSession), err
			}
			// Only this call comes right after the materializer has found the spare unchanged.
			survey := se.survey.Swap(nil)
			if req.GetAsSpare() {
				return s.openSpare(ctx, op, req.GetSession())
			}
			if req.GetHeedKnownLimit() {
				if err := s.limits.check(loginOf(req.GetSession().GetAgent(), op.Env)); err != nil {
					return nil, err
				}
			}
			if !req.GetOnlyIfRunning() {
				warnOfGate(op, req.GetSession())
				started := s.checkpoints.Prepare(op, req.GetSession().GetId(), survey)
				defer started()
			}
			err = s.with(ctx, op, req.GetSession(), func(se *session) error {
				opened = proto.CloneOf(se.opened)
				opened.LastPromptOwner = new(se.memory.LastPromptOwner)
				return nil
			})
			return opened, err
		},
		func(p *hostv1.Progress, result *executorv1.OpenedSession) error {
			return stream.Send(&executorv1.OpenSessionResponse{Progress: p, Result: result})
		})
}

// RunTurn implements SessionService.
func (s *Server) RunTurn(req *executorv1.RunTurnRequest, stream grpc.ServerStreamingServer[executorv1.RunTurnResponse]) error {
	return operation.Serve(stream.Context(), s.host.Operations, req.GetOperation(),
		func(ctx context.Context, op *operation.Op) (result *executorv1.TurnResult, err error) {
			login := loginOf(req.GetSession().GetAgent(), op.Env)
			if req.GetHeedKnownLimit() {
				if err := s.limits.check(login); err != nil {
					return nil, err
				}
			}
			defer func() { s.limits.learn(login, err) }()
			checkpoints := s.checkpoints.BeginTurn(op, req.GetSession().GetId(), req.GetTurnNumber())
			defer checkpoints.End(ctx)
			err = s.with(ctx, op, req.GetSession(), func(se *session) (err error) {
				if err := checkpoints.AwaitPrompt(ctx); err != nil {
					return err
				}
				ctx, cancel := withLimit(ctx, req.GetTimeout().AsDuration())
				defer cancel()
				result, err = se.prompt(ctx, op, req, checkpoints)
				return err
			})
			return result, err
		},
		func(p *hostv1.Progress, result *executorv1.TurnResult) error {
			return stream.Send(&executorv1.RunTurnResponse{Progress: p, Result: result})
		})
}

var errTooLong = errors.New("it took longer")

func withLimit(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if limit <= 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w than %v", errTooLong, limit))
}

// ReservePorts implements SessionService.
func (s *Server) ReservePorts(_ context.Context, req *executorv1.ReservePortsRequest) (*executorv1.ReservePortsResponse, error) {
	if err := ids.Check("the session's id", req.GetSessionId()); err != nil {
		return nil, err
	}
	first, err := s.Ports.Reserve(req.GetSessionId())
	return &executorv1.ReservePortsResponse{FirstPort: first}, err
}

// CloseSession implements SessionService.
func (s *Server) CloseSession(ctx context.Context, req *executorv1.CloseSessionRequest) (*executorv1.CloseSessionResponse, error) {
	se, err := s.session(req.GetSessionId())
	if err != nil {
		return nil, err
	}
	// The first stop ends a turn that holds the session. The second ends an
	// agent that was starting meanwhile.
	se.stopAgent()
	release, err := se.acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	se.stopAgent()
	if req.GetForget() {
		s.mu.Lock()
		delete(s.sessions, req.GetSessionId())
		s.mu.Unlock()
		err = errors.Join(os.RemoveAll(se.path), s.rules.Forget(req.GetSessionId()), s.Ports.Release(req.GetSessionId()))
	}
	return &executorv1.CloseSessionResponse{}, err
}
