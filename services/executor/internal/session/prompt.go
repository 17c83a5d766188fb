package session

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/coder/acp-go-sdk"

	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/agents"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
	"github.com/recoup/recoup/internal/model/usage"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	"github.com/recoup/recoup/services/executor/internal/checkpoint"
	"github.com/recoup/recoup/services/executor/internal/layout"
	"github.com/recoup/recoup/services/executor/internal/repoint"
)

var errInterrupted = apierr.Fault(apierr.TurnInterrupted, nil,
	"the host stopped during the turn, and the prompt was not sent again; the agent's changes so far are kept, and a retry or a prompt goes on from there")

// outgoing is a prompt on its way to the agent.
type outgoing struct {
	// text is the caller's, and sent is what the agent gets.
	text, sent string
	hasRecap   bool
	// before is the memory without this turn.
	before memory
}

// compose adds to a prompt what the agent does not know, and has the memory take it in.
func (s *session) compose(ctx context.Context, op *operation.Op, spec *executorv1.Session, text string, scope layout.Layout) outgoing {
	text = repoint.Into(spec.GetScratch()).WithHome(op.Env).Text(text)
	if spec.GetUnattended() { // A brief is made of others' words, and only the host knows every secret.
		text = op.Redactor.String(text)
	}
	out := outgoing{text: text, sent: text, hasRecap: s.needsRecap, before: s.memory}
	out.before.History = slices.Clone(s.memory.History)
	switch refused, replayed := s.memory.Refused, s.replay.take(); {
	case refused == nil || s.needsRecap:
	case refused.isKept(replayed):
		out.sent = refused.without(text)
	default:
		out.hasRecap = refused.HadRecap
	}
	out.sent = s.memory.notice(scope) + s.branchNotice(scope, text) + out.sent
	if out.hasRecap {
		diff := ""
		if (s.memory.Abandoned || s.takesOver()) && !s.memory.IsTight && len(s.memory.History) > 0 {
			diff = s.server.Changes(ctx, op, scope)
		}
		out.sent = s.memory.recap(diff) + out.sent
	}

	s.needsRecap = false
	m := &s.memory
	m.AgentSession, m.Directory, m.Program, m.Cost = s.conversation.ID(), s.dir, programOf(s.asked), s.cost
	m.Abandoned, m.IsTight, m.Refused, m.LastPromptOwner = false, false, nil, op.Owner
	m.add(fromUser, op.Redactor.String(text))
	return out
}

// prompt runs one turn.
func (s *session) prompt(ctx context.Context, op *operation.Op, req *executorv1.RunTurnRequest, checkpoints *checkpoint.Turn) (*executorv1.TurnResult, error) {
	spec := req.GetSession()
	scope := s.server.scope(spec, s.dir)
	out := s.compose(ctx, op, spec, req.GetPrompt(), scope())
	if err := s.memory.save(s.path); err != nil {
		return nil, err
	}
	if err := op.PassPointOfNoReturn(errInterrupted); err != nil {
		return nil, err
	}

	t := newTurn(ctx, op, spec, scope, s.memory.Granted)
	t.titleIsCommand = agents.Has(s.profile, agents.TitleIsCommand)
	t.checkpoints = checkpoints
	t.meter = meter{conversationCost: s.cost, budget: req.GetBudgetUsd(), report: func(part *commonv1.Usage, conversationCost float64) {
		op.Used(part)
		// After a restart the agent's next figure includes this part, which must not count twice.
		s.cost, s.memory.Cost = conversationCost, conversationCost
		s.saveMemory(ctx)
	}}
	began := fileClock(s.path)
	s.turn.Store(t)
	ending := t.converse(ctx, s.conversation, out.sent, commands.Timeout(s.profile.GetStallTimeout()))
	s.turn.Store(nil)
	record := t.end(ending, s.agentNow())

	s.memory.add(fromAgent, record.reply)
	if !record.wasRefused() {
		// OpenCode counts the tokens of its last call to the model only.
		countsLastCallOnly := record.usedTools && strings.HasPrefix(s.opened.GetAgentInfo(), "OpenCode")
		op.Used(t.meter.rest(ending.Err != nil && !errors.Is(ending.Err, errOverBudget), countsLastCallOnly))
	}
	if record.failure != nil {
		fault := s.fail(ctx, record, out, req)
		if errors.Is(ending.Err, errOverBudget) {
			fault = usage.ErrOverBudget
		}
		return nil, apierr.Amend(fault, func(f *commonv1.Fault) {
			f.TimedOut = errors.Is(ending.Err, errTooLong)
			f.MadeProgress = req.GetKeepsGoing() && !record.wasRefused() && !untouched(ctx, scope(), began)
		})
	}
	s.saveMemory(ctx)
	if ending.StopReason == acp.StopReasonCancelled {
		op.Notef("The agent cut its turn short.")
	}
	silent := strings.TrimSpace(record.reply) == "" && !record.usedTools
	return &executorv1.TurnResult{Reply: record.reply, LastReply: record.lastReply, DidNothing: silent && untouched(ctx, scope(), began)}, nil
}

// wasRefused reports whether the provider turned the account away before the agent had done anything.
func (r turnRecord) wasRefused() bool {
	return r.failure != nil && accountRefused(r.failure) && !r.usedTools
}

// fail leaves the session so that the next prompt does not meet the same failure
// by Recoup's doing, and returns the fault.
func (s *session) fail(ctx context.Context, record turnRecord, out outgoing, req *executorv1.RunTurnRequest) error {
	// The next prompt gets a fresh agent, which has any new credentials.
	s.stopAgent()

	atOnce := out.before.AgentSession != s.memory.AgentSession && !record.usedTools
	switch {
	case record.wasRefused():
		s.takeBack(out, req.GetKeepsGoing() && record.failure.Category == apierr.AgentRateLimited)
	case record.failure.Category == apierr.ContextFull && atOnce:
		s.memory.startOver(leastRemark)
	case record.failure.Category == apierr.ContextFull:
		s.memory.startOver(maxRemark)
	case record.failure.Category == apierr.ReplyBlocked:
		// Agents keep a blocked prompt in their conversation, where it blocks each later one.
		s.memory.History = out.before.History
		s.memory.abandonSession()
	}
	s.saveMemory(ctx)

	fault := s.turnFault(s.agent.Load(), record.failure, req.GetSession().GetUnattended(), atOnce)
	return apierr.Amend(fault, func(f *commonv1.Fault) { f.PromptUnsent = record.wasRefused() })
}

// takeBack forgets a prompt that was refused. With willReturn it keeps the conversation, to see whether the agent has kept the prompt.
func (s *session) takeBack(out outgoing, willReturn bool) {
	now := s.memory
	s.memory = out.before
	if now.AgentSession == out.before.AgentSession {
		s.memory.Cost = now.Cost
	}
	// Another agent's conversation has the work so far, and is worth more to come back to.
	if willReturn && !s.takesOver() {
		m := &s.memory
		m.AgentSession, m.Directory, m.Program, m.Cost = now.AgentSession, now.Directory, now.Program, now.Cost
		m.Refused = newRefusedPrompt(out.text, out.hasRecap || m.Refused != nil && m.Refused.HadRecap)
	}
}

// saveMemory is for after a turn, whose outcome must be reported whatever happens here.
func (s *session) saveMemory(ctx context.Context) {
	if err := s.memory.save(s.path); err != nil {
		s.server.log.WarnContext(ctx, "the agent's reply was not recorded", "error", err)
	}
}
