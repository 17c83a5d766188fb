package session

import (
	"context"
	"slices"
	"strings"

	"github.com/coder/acp-go-sdk"

	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/agents"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	"github.com/recoup/recoup/services/executor/internal/checkpoint"
	"github.com/recoup/recoup/services/executor/internal/repoint"
)

var errInterrupted = apierr.Fault(apierr.TurnInterrupted, nil,
	"the host stopped during the turn, and the prompt was not sent again; the agent's changes so far are kept, so send a prompt to go on")

// prompt runs one turn.
func (s *session) prompt(ctx context.Context, op *operation.Op, spec *executorv1.Session, text string, checkpoints *checkpoint.Turn) (*executorv1.TurnResult, error) {
	text = repoint.Into(spec.GetScratch()).WithHome(op.Env).Text(text)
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
	s.memory.Abandoned, s.memory.LastPromptOwner = false, op.Owner
	s.memory.add(fromUser, op.Redactor.String(text))
	if err := s.memory.save(s.path); err != nil {
		return nil, err
	}
	if err := op.PassPointOfNoReturn(errInterrupted); err != nil {
		return nil, err
	}

	t := newTurn(ctx, op, spec, scope, s.memory.Granted)
	t.titleIsCommand = agents.Has(s.profile, agents.TitleIsCommand)
	t.checkpoints = checkpoints
	began := fileClock(s.path)
	s.turn.Store(t)
	ending := t.converse(ctx, s.conversation, recap+text, commands.Timeout(s.profile.GetStallTimeout()))
	s.turn.Store(nil)
	record := t.end(ending, s.agentNow())

	s.memory.Granted = record.granted
	s.memory.add(fromAgent, record.reply)
	if record.failure != nil {
		return nil, s.fail(ctx, record, before, spec.GetUnattended())
	}
	s.saveMemory(ctx)
	if ending.StopReason == acp.StopReasonCancelled {
		op.Notef("The agent cut its turn short.")
	}
	silent := strings.TrimSpace(record.reply) == "" && !record.usedTools
	return &executorv1.TurnResult{Reply: record.reply, DidNothing: silent && untouched(ctx, scope(), began)}, nil
}

// fail leaves the session so that the next prompt does not meet the same failure
// by Recoup's doing, and returns the fault. before is the memory without this turn.
func (s *session) fail(ctx context.Context, record turnRecord, before memory, unattended bool) error {
	// The next prompt gets a fresh agent, which has any new credentials.
	s.stopAgent()

	unsent := accountRefused(record.failure) && !record.usedTools
	atOnce := before.AgentSession != s.memory.AgentSession && !record.usedTools
	switch {
	case unsent:
		s.memory = before
	case record.failure.Category == apierr.ContextFull && atOnce:
		s.memory.startOver(leastRemark)
	case record.failure.Category == apierr.ContextFull:
		s.memory.startOver(maxRemark)
	case record.failure.Category == apierr.ReplyBlocked:
		// Agents keep a blocked prompt in their conversation, where it blocks each later one.
		s.memory.History = before.History
		s.memory.abandonSession()
	}
	s.saveMemory(ctx)

	fault := s.turnFault(s.agent.Load(), record.failure, unattended, atOnce)
	return apierr.Amend(fault, func(f *commonv1.Fault) { f.PromptUnsent = unsent })
}

// saveMemory is for after a turn, whose outcome must be reported whatever happens here.
func (s *session) saveMemory(ctx context.Context) {
	if err := s.memory.save(s.path); err != nil {
		s.server.log.WarnContext(ctx, "the agent's reply was not recorded", "error", err)
	}
}
