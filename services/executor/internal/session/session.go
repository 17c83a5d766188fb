package session

import (
	"context"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/recoup/recoup/internal/base/environ"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	"github.com/recoup/recoup/services/executor/internal/agent"
	"github.com/recoup/recoup/services/executor/internal/checkpoint"
)

const (
	// idleLife is how long an agent stays after its turn. The next prompt brings it back.
	idleLife = 15 * time.Minute
	// spareIdleLife outlasts any spare. It ends the agent of one whose task never got as far as a prompt.
	spareIdleLife = 2 * time.Hour
)

type session struct {
	server    *Server
	path      string
	questions questions
	replay    replay
	agent     atomic.Pointer[agent.Agent]
	turn      atomic.Pointer[turn]
	// early is nil but between an early start and the usual one.
	early atomic.Pointer[earlyStart]
	// survey is of a spare's worktree. It goes with the agent, which is stopped if the files change.
	survey atomic.Pointer[checkpoint.Survey]
	// env is what the latest agent was given.
	env atomic.Pointer[environ.Env]
	// lastUsed is in nanoseconds since 1970.
	lastUsed atomic.Int64

	// inUse is held by the one operation that may touch the fields below.
	inUse chan struct{}
	// asked is the agent as the caller gave it, and profile as it runs.
	asked        *commonv1.Agent
	profile      *commonv1.Agent
	dir          string
	dirInfo      fs.FileInfo
	tools        []string
	memory       memory
	conversation *agent.Session
	needsRecap   bool
	// cost is what the agent has last said of that conversation.
	cost   float64
	opened *executorv1.OpenedSession
	idle   *time.Timer
	// spare is set until a task takes over an agent that was started as a spare.
	spare *spareStart
	// sawNoBranch is set from then until the first prompt, for an agent that must be told its branch.
	sawNoBranch bool
}

func newSession(server *Server, path string) *session {
	return &session{server: server, path: path, questions: questions{rules: server.rules}, inUse: make(chan struct{}, 1)}
}

func (s *session) running() bool {
	a := s.agent.Load()
	return a != nil && a.Alive()
}

func (s *session) stopAgent() {
	s.survey.Store(nil)
	if a := s.agent.Load(); a != nil {
		a.Stop()
	}
}

// acquire waits for the sole use of the session.
func (s *session) acquire(ctx context.Context) (release func(), err error) {
	select {
	case s.inUse <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if s.idle != nil {
		s.idle.Stop()
	}
	return func() {
		s.lastUsed.Store(time.Now().UnixNano())
		life := idleLife
		if s.spare != nil {
			life = spareIdleLife
		}
		s.idle = time.AfterFunc(life, func() { s.stopIfIdle() })
		<-s.inUse
	}, nil
}

func (s *session) stopIfIdle() bool {
	select {
	case s.inUse <- struct{}{}:
		s.stopAgent()
		<-s.inUse
		return true
	default:
		return false
	}
}
