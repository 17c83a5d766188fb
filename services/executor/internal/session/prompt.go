package session

import (
	"context"
	"slices"

	"github.com/coder/acp-go-sdk"

	"github.com/recoup/recoup/internal/agents"
	"github.com/recoup/recoup/internal/apierr"
	"github.com/recoup/recoup/internal/commands"
	"github.com/recoup/recoup/internal/host/operation"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	"github.com/recoup/recoup/services/executor/internal/agent"
	"github.com/recoup/recoup/services/executor/internal/repoint"
)

var errInterrupted = apierr.Fault(apierr.TurnInterrupted, nil,
	"the host stopped during the turn, and the prompt was not sent again; the agent's changes so far are kept, so send a prompt to go on")

// prompt runs one turn.
func (s *session) prompt(ctx context.Context, op *operation.Op, spec *executorv1.Session, text string) (*executorv1.TurnResult, error) {
	text = repoint.Into(spec.GetScratch()).Text(text)
	if spec.GetUnattended() { // A brief is made of others' words, and only the host knows every secret.
		text = op.Redactor.String(text)
	}
	recap := ""
	if s.needsRecap {
		recap, s.needsRecap = s.memory.recap(), false
	}
	scope := s.server.scope(spec, s.dir)
	before := s.memory
	recap += s.memory.notice(scope())
	before.History = slices.Clone(before.History)
	s.memory.AgentSession, s.memory.Directory = s.conversation.ID(), s.dir
	s.memory.add(fromUser, op.Redactor.String(text))
	if err := s.memory.save(s.path); err != nil {
		return nil, err
	}
	if err := op.PassPointOfNoReturn(errInterrupted); err != nil {
		return nil, err
	}

	t := newTurn(ctx, op, spec, scope, s.memory.Granted)
	t.titleIsCommand = agents.Has(s.profile, agents.TitleIsCommand)
	s.turn.Store(t)
	stop, err := t.converse(ctx, s.conversation, recap+text, commands.Timeout(s.profile.GetStallTimeout()))
	s.turn.Store(nil)
	reply, granted := t.end()

	s.memory.Granted = granted
	s.memory.add(fromAgent, reply)
	unsent := (agent.NeedsLogin(err) || agent.HitLimit(err)) && len(t.calls) == 0
	if unsent {
		s.memory = before
	}
	if err := s.memory.save(s.path); err != nil {
		s.server.log.WarnContext(ctx, "the agent's reply was not recorded", "error", err)
	}
	if err != nil {
		// The next prompt gets a fresh agent, which has any new credentials.
		s.stopAgent()
		return nil, apierr.Amend(s.fault(s.agent.Load(), err, apierr.TurnFailed, "failed during its turn"), func(f *commonv1.Fault) { f.PromptUnsent = unsent })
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
