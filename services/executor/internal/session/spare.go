package session

import (
	"context"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/host/fingerprint"
	"github.com/recoup/recoup/internal/host/operation"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	"github.com/recoup/recoup/services/executor/internal/layout"
)

// spareStart is the start of an agent that no task has had yet.
type spareStart struct {
	inputs    fingerprint.Sum
	recording *operation.Recording
}

// startInputs returns the fingerprint of what an agent's start goes by, outside its worktree.
func startInputs(op *operation.Op, spec *executorv1.Session) fingerprint.Sum {
	sum := fingerprint.New()
	sum.Variables(op.TaskEnv)
	if line := spec.GetAgent().GetCommandLine(); line != "" {
		sum.Command(line, op.Env)
	}
	addUsersFiles(sum, op.Env, spec.GetDirectory(), spec.GetRepository())
	return sum.Sum()
}

// openSpare starts an agent for a task that is yet to come.
func (s *Server) openSpare(ctx context.Context, op *operation.Op, spec *executorv1.Session) (*executorv1.OpenedSession, error) {
	if s.MaxAgents > 0 {
		return new(executorv1.OpenedSession), nil // The few places are for tasks.
	}
	start := &spareStart{inputs: startInputs(op, spec)}
	op, start.recording = op.Recorded()
	return &executorv1.OpenedSession{Running: true}, s.with(ctx, op, spec, func(se *session) error {
		se.spare = start
		return nil
	})
}

// SurveySpare implements SessionService.
func (s *Server) SurveySpare(ctx context.Context, req *executorv1.SurveySpareRequest) (*executorv1.SurveySpareResponse, error) {
	resp := new(executorv1.SurveySpareResponse)
	se, err := s.session(req.GetSessionId())
	if err != nil || !se.running() {
		return resp, err
	}
	survey, err := s.checkpoints.Survey(ctx, s.host.Environments.FindOrOwn(req.GetEnvironmentId()), req.GetWorktree())
	if err == nil {
		se.survey.Store(survey)
	}
	return resp, err
}

// takeOverSpare reports whether a task may keep its spare's agent, and tells the task what
// happened at that start. An agent that is started again gives its own notes, but heals only once.
func (s *session) takeOverSpare(op *operation.Op, spec *executorv1.Session, isSameAgent bool) bool {
	isKept := isSameAgent && s.spare.inputs == startInputs(op, spec)
	activities := s.spare.recording.Activities()
	if !isKept {
		activities = slices.DeleteFunc(activities, func(a *commonv1.Activity) bool { return a.GetHeal() == nil })
	}
	for _, activity := range activities {
		op.Emit(activity)
	}
	s.spare = nil
	s.sawNoBranch = isKept && strings.Contains(strings.ToLower(s.opened.GetAgentInfo()), "claude")
	return isKept
}

// branchNotice returns the text that goes before a spare's first prompt. Claude gives its model
// the git status from when its session opened, and a spare has no branch then.
func (s *session) branchNotice(l layout.Layout, prompt string) string {
	sawNoBranch := s.sawNoBranch
	s.sawNoBranch = false
	// A slash command works only at the very start.
	if !sawNoBranch || len(l.Sources) == 0 || strings.HasPrefix(prompt, "/") {
		return ""
	}
	return "You are on the branch " + l.Sources[0].Branch + ", which was made after your git status was taken.\n\n"
}

// MeasureAgent implements SessionService.
func (s *Server) MeasureAgent(_ context.Context, req *executorv1.MeasureAgentRequest) (*executorv1.MeasureAgentResponse, error) {
	s.mu.Lock()
	se := s.sessions[req.GetSessionId()]
	s.mu.Unlock()
	if se == nil || !se.running() {
		return new(executorv1.MeasureAgentResponse), nil
	}
	return &executorv1.MeasureAgentResponse{MemoryBytes: se.agent.Load().Memory()}, nil
}
